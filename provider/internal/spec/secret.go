package spec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// SecretArgs are the inputs of a Secret.
type SecretArgs struct {
	// What the secret is for.
	Usage SecretUsage `pulumi:"usage" effect:"replace"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another name for the same hypervisor changes nothing.
	HostName string `pulumi:"host,optional" effect:"replace,none"`
	// What libvirt finds the secret by, among those of its usage. For `volume` that is by convention the volume's path.
	// Defaults to the resource's name with a random suffix.
	Name string `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// The secret's UUID, for hosts that must agree on it, as for migrating a VM. Defaults to a random one.
	UUID SecretUUID `pulumi:"uuid,optional" omitted:"keep" effect:"replace"`
	// A note for people.
	Description string `pulumi:"description,optional" effect:"live"`
	// The value as text, such as a password. With neither this nor `valueBase64`, libvirt keeps any value that it has.
	Value string `pulumi:"value,optional" provider:"secret" effect:"live"`
	// The value as base64, for bytes that are not text. A Ceph key is printed in this form.
	ValueBase64 Base64 `pulumi:"valueBase64,optional" provider:"secret" effect:"live"`
	// Whether libvirt refuses to reveal the value to any client. It cannot make a private secret public, so that replaces it.
	Private bool `pulumi:"private,optional" default:"true" effect:"live,replace"`
}

// Bytes is the value, or nil if the inputs give none.
func (s SecretArgs) Bytes() []byte {
	if s.Value != "" {
		return []byte(s.Value)
	}
	if value, err := s.ValueBase64.decode(); err == nil && len(value) > 0 {
		return value
	}
	return nil
}

// HasValue reports whether the inputs give a value, even one that is not yet known.
func (s SecretArgs) HasValue() bool { return s.Value != "" || s.ValueBase64 != "" }

// Validate checks the name and the description, and refuses two values.
func (s SecretArgs) Validate(r field.Report) {
	// The value is not stored in XML, and may hold anything.
	refuseNonXMLText(r, SecretArgs{Name: s.Name, Description: s.Description})
	refuseCarriageReturn(r, "description", s.Description)
	validateLine(r, "name", s.Name)
	if s.Value != "" && s.ValueBase64 != "" && !r.Unknown("value") {
		r.Failf("valueBase64", "cannot be combined with value; give only one")
	}
}

// SecretUsage is the kind of thing that a secret unlocks.
type SecretUsage string

// The usages that need a name of their own in the XML.
const (
	UsageVolume SecretUsage = "volume"
	UsageISCSI  SecretUsage = "iscsi"
)

// Values lists the values that a SecretUsage can have.
func (SecretUsage) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Volume", Value: string(UsageVolume), Description: "The passphrase of an encrypted volume."},
		{Name: "Ceph", Value: "ceph", Description: "A cephx key."},
		{Name: "Iscsi", Value: string(UsageISCSI), Description: "A CHAP password."},
		{Name: "Tls", Value: "tls", Description: "The passphrase of a TLS private key."},
		{Name: "Vtpm", Value: "vtpm", Description: "The passphrase of an emulated TPM's state."},
	}
}

// SecretUUID is a UUID in any of its usual spellings.
type SecretUUID string

// Normalize checks the UUID, and returns its standard form.
func (u SecretUUID) Normalize() (string, error) {
	id, err := uuid.Parse(strings.TrimSpace(string(u)))
	if err != nil {
		return "", fmt.Errorf("%q is not a UUID; make one with `uuidgen`, or leave it out", u)
	}
	return id.String(), nil
}

// Base64 is bytes in the standard encoding. Padding and white space are optional.
type Base64 string

func (b Base64) decode() ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(string(b)), ""), "="))
}

// Normalize checks the encoding, and keeps the spelling. Its error never quotes the text, which is secret.
func (b Base64) Normalize() (string, error) {
	if value, err := b.decode(); err != nil || len(value) == 0 {
		return "", errors.New("is not base64; encode it, or give plain text as value")
	}
	return string(b), nil
}

// SecretReference is a secret's UUID, or the name in its usage.
type SecretReference string

// IsUUID reports whether the reference is a UUID and not a name.
func (s SecretReference) IsUUID() bool { return uuid.Validate(string(s)) == nil }

// Normalize returns a UUID in its standard form, and a name as it is.
func (s SecretReference) Normalize() (string, error) {
	if id, err := uuid.Parse(string(s)); err == nil {
		return id.String(), nil
	}
	return string(s), nil
}
