package host

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Secrets lists the host's secret objects.
func (h *Host) Secrets(ctx context.Context) ([]libvirt.Secret, error) {
	secrets, err := Call(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Secret, error) {
		secrets, _, err := l.ConnectListAllSecrets(1, 0)
		return secrets, err
	})
	if err != nil && !IsConnection(err) {
		return nil, fmt.Errorf("list secrets: %w", err)
	}
	return secrets, err
}

// SecretDefinition reads a secret object, without its value.
func (h *Host) SecretDefinition(ctx context.Context, id libvirt.UUID) (*libvirtxml.Secret, error) {
	doc, err := Call(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.SecretGetXMLDesc(libvirt.Secret{UUID: id}, 0) })
	def := &libvirtxml.Secret{}
	if err == nil {
		err = def.Unmarshal(doc)
	}
	return def, secretError("read", FormatUUID(id), err)
}

// DefineSecret creates or redefines a secret object.
func (h *Host) DefineSecret(ctx context.Context, def *libvirtxml.Secret) error {
	doc, err := def.Marshal()
	if err == nil {
		_, err = Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Secret, error) { return l.SecretDefineXML(doc, 0) })
	}
	return secretError("define", def.UUID, err)
}

// UndefineSecret removes a secret object. One that is gone counts as removed.
func (h *Host) UndefineSecret(ctx context.Context, id libvirt.UUID) error {
	err := h.Do(ctx, func(l *libvirt.Libvirt) error { return l.SecretUndefine(libvirt.Secret{UUID: id}) })
	if IsNotFound(err) {
		return nil
	}
	return secretError("undefine", FormatUUID(id), err)
}

var secretUsages = map[spec.SecretUsage]libvirt.SecretUsageType{
	"volume": libvirt.SecretUsageTypeVolume, "ceph": libvirt.SecretUsageTypeCeph, "iscsi": libvirt.SecretUsageTypeIscsi,
	"tls": libvirt.SecretUsageTypeTLS, "vtpm": libvirt.SecretUsageTypeVtpm,
}

// SecretFor finds the secret that has a usage and a name.
func (h *Host) SecretFor(ctx context.Context, usage spec.SecretUsage, name string) (libvirt.UUID, error) {
	secret, err := Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Secret, error) {
		return l.SecretLookupByUsage(int32(secretUsages[usage]), name)
	})
	return secret.UUID, secretError("look up", string(usage)+"/"+name, err)
}

// SetSecretValue replaces a secret's value.
func (h *Host) SetSecretValue(ctx context.Context, id libvirt.UUID, value []byte) error {
	err := h.Do(ctx, func(l *libvirt.Libvirt) error { return l.SecretSetValue(libvirt.Secret{UUID: id}, value, 0) })
	return secretError("set the value of", FormatUUID(id), err)
}

// SecretValue reads the value of a secret that is not private. The error is IsNotFound if it has none.
func (h *Host) SecretValue(ctx context.Context, id libvirt.UUID) ([]byte, error) {
	value, err := Call(ctx, h, func(l *libvirt.Libvirt) ([]byte, error) { return l.SecretGetValue(libvirt.Secret{UUID: id}, 0) })
	return value, secretError("read the value of", FormatUUID(id), err)
}
