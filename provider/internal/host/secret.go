package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Secret is one secret object of a host.
type Secret struct {
	UUID UUID
	// HasUsage is set by Secrets for one that something can use, as against the provider's notes and locks.
	HasUsage bool
	host     *Host
}

// KnownSecret returns a handle without a call, so if the secret is gone, its first use says so.
func (h *Host) KnownSecret(id UUID) Secret { return Secret{UUID: id, host: h} }

var secretUsages = map[spec.SecretUsage]libvirt.SecretUsageType{
	"volume": libvirt.SecretUsageTypeVolume, "ceph": libvirt.SecretUsageTypeCeph, "iscsi": libvirt.SecretUsageTypeIscsi,
	"tls": libvirt.SecretUsageTypeTLS, "vtpm": libvirt.SecretUsageTypeVtpm,
}

// SecretFor finds the secret that has a usage and a name.
func (h *Host) SecretFor(ctx context.Context, usage spec.SecretUsage, name string) (Secret, error) {
	secret, err := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Secret, error) {
		return l.SecretLookupByUsage(int32(secretUsages[usage]), name)
	})
	return h.KnownSecret(secret.UUID), secretError("look up", string(usage)+"/"+name, err)
}

// Secrets lists the host's secret objects.
func (h *Host) Secrets(ctx context.Context) ([]Secret, error) {
	secrets, err := call(ctx, h, func(l *libvirt.Libvirt) (secrets []Secret, _ error) {
		listed, _, err := l.ConnectListAllSecrets(1, 0)
		for _, secret := range listed {
			_, isLock := lockableOf(secret)
			secrets = append(secrets, Secret{UUID: secret.UUID, HasUsage: secret.UsageID != "" && !isLock, host: h})
		}
		return secrets, err
	})
	return secrets, objectError("list", "secrets", err)
}

// DefineSecret creates a secret object, or redefines the one that has its UUID.
func (h *Host) DefineSecret(ctx context.Context, def *libvirtxml.Secret) (Secret, error) {
	doc, err := def.Marshal()
	if err != nil {
		return Secret{}, secretError("define", def.UUID, err)
	}
	secret, err := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Secret, error) { return l.SecretDefineXML(doc, 0) })
	return h.KnownSecret(secret.UUID), secretError("define", def.UUID, err)
}

// ID is the secret's UUID.
func (s Secret) ID() string { return FormatUUID(s.UUID) }

func (s Secret) handle() libvirt.Secret { return libvirt.Secret{UUID: s.UUID} }

// Definition reads the secret, without its value.
func (s Secret) Definition(ctx context.Context) (*libvirtxml.Secret, error) {
	doc, err := call(ctx, s.host, func(l *libvirt.Libvirt) (string, error) { return l.SecretGetXMLDesc(s.handle(), 0) })
	def := &libvirtxml.Secret{}
	if err == nil {
		err = def.Unmarshal(doc)
	}
	return def, secretError("read", s.ID(), err)
}

// Undefine removes the secret and its value. One that is gone counts as removed.
func (s Secret) Undefine(ctx context.Context) error {
	err := s.host.do(ctx, func(l *libvirt.Libvirt) error { return l.SecretUndefine(s.handle()) })
	return secretError("undefine", s.ID(), IgnoreNotFound(err))
}

// SetValue replaces the secret's value.
func (s Secret) SetValue(ctx context.Context, value []byte) error {
	err := s.host.do(ctx, func(l *libvirt.Libvirt) error { return l.SecretSetValue(s.handle(), value, 0) })
	return secretError("set the value of", s.ID(), err)
}

// Value reads the value of a secret that is not private. The error is IsNotFound if it has none.
func (s Secret) Value(ctx context.Context) ([]byte, error) {
	value, err := call(ctx, s.host, func(l *libvirt.Libvirt) ([]byte, error) { return l.SecretGetValue(s.handle(), 0) })
	return value, secretError("read the value of", s.ID(), err)
}
