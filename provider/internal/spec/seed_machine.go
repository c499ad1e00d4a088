package spec

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/script"
)

// MachineSeed is what a VirtualMachine adds to a new seed. None of it is in the seed's hash, so a change to it never
// gives the guest a new instance ID, and with that new host keys.
type MachineSeed struct {
	// Agent has the guest agent installed. The keys and the mounts are then only those of the first boot.
	Agent bool `pulumi:"agent,optional"`
	// Keys are the account's, if Agent is set. Otherwise they are in the vendor data.
	Keys []PublicKey `pulumi:"keys,optional"`
	// Mounts has an entry for each data disk.
	Mounts []DiskMount `pulumi:"mounts,optional"`
	// Disk is the ID of the root disk, if Agent is set. A new one has a first boot, which needs the present keys and mounts.
	Disk string `pulumi:"disk,optional"`
	// SeveralInterfaces is set if the VM has more than the one that cloud-init brings up.
	SeveralInterfaces bool `pulumi:"severalInterfaces,optional"`
}

// Outdates names the component's input for which an existing seed must be made again although its hash stays, or is empty.
func (a CloudInitDiskArgs) Outdates(existing CloudInitDiskArgs) string {
	old, next := field.OrDefaults(existing.Machine), a.Machine
	switch {
	case next == nil:
		return ""
	case existing.Machine == nil && next.SeveralInterfaces && a.NetworkConfig == "":
		return "interfaces"
	case next.Agent && old.Disk != "" && old.Disk != next.Disk:
		return "image"
	case !next.Agent && !old.Agent && !slices.EqualFunc(old.mounted(), next.mounted(), DiskMount.SamePlace):
		return "dataDisks"
	default:
		return ""
	}
}

// mounted lists the disks that have a place, each before those that lie inside it.
func (m MachineSeed) mounted() []DiskMount {
	mounts := slices.DeleteFunc(slices.Clone(m.Mounts), func(disk DiskMount) bool { return disk.Mount == "" })
	slices.SortFunc(mounts, func(a, b DiskMount) int { return cmp.Compare(a.Mount, b.Mount) })
	return mounts
}

const (
	boothookHeader = "#cloud-boothook\n#!/bin/sh\n"
	scriptHeader   = "#!/bin/sh\n"
	// oncePerInstance ends a boothook on all but the first boot.
	oncePerInstance = "done=/var/lib/cloud/instance/mounted-data-disks\n[ ! -e $done ] || exit 0\ntouch $done\n"
)

// machineParts returns the parts of the vendor data that a VirtualMachine adds.
func (a CloudInitDiskArgs) machineParts() (parts []string, _ error) {
	m := a.Machine
	if m == nil {
		return nil, nil
	}
	if len(m.Keys) > 0 {
		config, err := VirtualMachineArgs{User: a.Account, SSHKeys: m.Keys}.AccountConfig()
		if err != nil {
			return nil, err
		}
		parts = append(parts, config)
	}
	if a.NetworkConfig == "" {
		parts = append(parts, boothookHeader+script.Interfaces.With(nil)+"exit 0\n")
	}
	parts = append(parts, m.mountParts()...)
	if m.Agent {
		parts = append(parts, scriptHeader+script.InstallAgent.With(nil))
	}
	return parts, nil
}

// mountParts mounts the disks in a boothook, so that they are there for the user data's files and packages.
func (m MachineSeed) mountParts() (parts []string) {
	for _, disk := range m.Mounts {
		if disk.Mount == "" && !m.Agent {
			parts = append(parts, boothookHeader+disk.Script("unmount", 0)+"exit 0\n")
		}
	}
	var fit, fitOrFail string
	for _, disk := range m.mounted() {
		fit += disk.Script("fit", 0)
		fitOrFail += disk.Script("fit", 0) + "[ $? = 0 ] || failed=1\n"
	}
	switch {
	case fit == "":
		return parts
	case m.Agent:
		return []string{boothookHeader + oncePerInstance + fit + "exit 0\n"}
	default:
		// The second try comes after the packages, which may bring the mkfs, and cloud-init reports its failure.
		return append(parts, boothookHeader+fit+"exit 0\n", scriptHeader+"failed=0\n"+fitOrFail+"exit $failed\n")
	}
}

// LeavesKeyValid reports whether an edit takes a key out of a VirtualMachine's seed that nothing takes out of its guest.
func (a CloudInitDiskArgs) LeavesKeyValid(existing CloudInitDiskArgs) bool {
	if a.Machine == nil || len(a.Machine.Keys) > 0 || !field.Known(a.VendorData) {
		return false
	}
	kept := a.VendorData.accountKeys()
	return slices.ContainsFunc(existing.VendorData.accountKeys(), func(key PublicKey) bool { return !slices.ContainsFunc(kept, key.SameKey) })
}

// EndsExactKeys reports whether an edit of a VirtualMachine stops its agent from setting the account's keys.
func (a CloudInitDiskArgs) EndsExactKeys(existing CloudInitDiskArgs) bool {
	exact := func(seed CloudInitDiskArgs) bool {
		return field.OrDefaults(seed.Machine).Agent && !seed.UserData.ListsUsers()
	}
	return a.Machine != nil && exact(existing) && !exact(a)
}

// accountKeys reads the keys back from what AccountConfig wrote.
func (u UserData) accountKeys() (keys []PublicKey) {
	for _, entry := range cmp.Or(u.setting("users"), &yaml.Node{}).Content {
		var account struct {
			Keys []PublicKey `yaml:"ssh_authorized_keys"`
		}
		if entry.Decode(&account) == nil {
			keys = append(keys, account.Keys...)
		}
	}
	return keys
}
