package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// maxKeysBytes is what fits in one request to the agent: more than 100 RSA keys of 4096 bits.
const maxKeysBytes = 80 * KiB

// AuthorizedKeysArgs are the inputs of a guest:AuthorizedKeys.
type AuthorizedKeysArgs struct {
	// The ID or the name of the domain.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`
	// The account, which must exist. Another one gets the keys, and this one loses them.
	User UserName `pulumi:"user" effect:"live"`
	// All the public keys that may log in, each a line of an `authorized_keys` file. Together they may have 80 KiB.
	Keys []PublicKey `pulumi:"keys" order:"any" effect:"live"`

	MachinePart
	// OnlyRevokes comes from a VirtualMachine that has no sshKeys. The keys that it had are removed, and no others.
	OnlyRevokes bool `pulumi:"__onlyRevokes,optional" effect:"none"`
}

// MachinePart is what a VirtualMachine tells the children that work in its guest.
type MachinePart struct {
	// Disks names the volumes that the work is done on. After another has taken the place of one, it is done again.
	Disks string `pulumi:"__disks,optional" effect:"none"`
	// Stopped is set while the VM is meant to be off. The work then waits for the update that starts it.
	Stopped bool `pulumi:"__stopped,optional" effect:"none"`
}

// Validate checks that the keys fit in a request.
func (a AuthorizedKeysArgs) Validate(r field.Report) {
	refuseNonXMLText(r, AuthorizedKeysArgs{DomainID: a.DomainID})
	validateKeysSize(r, "keys", a.Keys)
}

func validateKeysSize(r field.Report, path string, keys []PublicKey) {
	total := 0
	for _, key := range keys {
		total += len(key)
	}
	if total > maxKeysBytes {
		r.Failf(path, "have %d bytes together, and the limit is %d KiB; for so many, use an SSH certificate authority", total, maxKeysBytes/KiB)
	}
}
