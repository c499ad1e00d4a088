package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Secret describes a secret object. Its value is set apart from the XML.
func Secret(args spec.SecretArgs) *libvirtxml.Secret {
	usage := &libvirtxml.SecretUsage{Type: string(args.Usage)}
	switch args.Usage {
	case spec.UsageVolume:
		usage.Volume = args.Name
	case spec.UsageISCSI:
		usage.Target = args.Name
	default:
		usage.Name = args.Name
	}
	return &libvirtxml.Secret{UUID: string(args.UUID), Description: args.Description, Usage: usage, Private: yesOrNo[args.Private]}
}

// SecretArgs reads a secret's inputs from its definition. The value is not in the XML, and comes from known.
func SecretArgs(definition *libvirtxml.Secret, known spec.SecretArgs) spec.SecretArgs {
	usage := orZero(definition.Usage)
	known.Usage, known.Name = spec.SecretUsage(usage.Type), cmp.Or(usage.Volume, usage.Target, usage.Name)
	known.UUID, known.Description, known.Private = spec.SecretUUID(definition.UUID), definition.Description, definition.Private == "yes"
	return known
}

// PoolUsesSecret reports whether a pool logs in with a secret.
func PoolUsesSecret(pool *libvirtxml.StoragePool, secret spec.SecretArgs) bool {
	named := orZero(orZero(orZero(pool.Source).Auth).Secret)
	return (named.UUID != "" && named.UUID == string(secret.UUID)) || (named.Usage != "" && named.Usage == secret.Name)
}
