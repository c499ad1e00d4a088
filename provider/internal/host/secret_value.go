package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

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
