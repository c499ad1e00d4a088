package host

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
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

func secretError(action, id string, err error) error {
	if err == nil || IsConnection(err) {
		return err
	}
	return fmt.Errorf("%s secret %s: %w", action, id, err)
}
