package machine

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file makes a VirtualMachine's volumes, and gives them to its seed and its Domain.

// machineVolume is a Volume among the children.
type machineVolume struct {
	pulumi.CustomResourceState

	SizeBytes pulumi.Float64Output `pulumi:"sizeBytes"`
	ForMount  pulumi.BoolOutput    `pulumi:"__forMount"`
}

// dataDisk is an entry of dataDisks.
type dataDisk struct {
	spec.DataDisk
	// at is its path among the inputs.
	at string
	id pulumi.Input
	// volume is nil for a disk that has a volumeId.
	volume *machineVolume
}

func (m *machine) registerRootDisk() error {
	disk := m.newChild("index:Volume", "-disk")
	disk.takeAsNamed("checksum", "allowReplace", "pool", "permissions")
	disk.takeHost()
	disk.take("source", "image")
	disk.take("backingVolumeId", "baseVolumeId")
	disk.take("size", "diskSize")
	disk.names["cloneOf"] = "baseVolumeId"
	disk.ignoreWith("image", "checksum") // The new image's checksum alone would replace the disk.
	if m.nic.firstNetwork != "" {
		// It is a plain value. If the disk depended on the network, it would be destroyed along with that.
		disk.inputs["__forNetwork"] = pulumi.String(m.nic.firstNetwork)
	}
	return disk.register(&m.root)
}

// knowsDataDisks reports whether the names of the data disks are known, and so those of the children.
func (m *machine) knowsDataDisks() bool {
	for i := range m.Inputs.DataDisks {
		if m.Unknown.Covers(field.Index("dataDisks", i) + ".name") {
			return false
		}
	}
	return !m.Unknown.Covers("dataDisks")
}

func (m *machine) registerDataDisks() error {
	if !m.knowsDataDisks() {
		const warning = "dataDisks is not known yet, so this preview shows its volumes as deleted; the update deletes only those that " +
			"the list then lacks; to see which, build the list and its names from plain values"
		return m.ctx.Log.Warn(warning, &pulumi.LogArgs{Resource: m.Parent})
	}
	for i, entry := range m.Inputs.DataDisks {
		disk := dataDisk{DataDisk: entry, at: field.Index("dataDisks", i)}
		if entry.VolumeID != "" {
			disk.id = m.Given.Input(disk.at + ".volumeId")
		} else {
			disk.volume = &machineVolume{}
			if err := m.registerDataVolume(disk); err != nil {
				return err
			}
			disk.id = disk.volume.ID()
		}
		m.data = append(m.data, disk)
	}
	return nil
}

// registerDataVolume makes a blank data disk. The engine reports dependencies only for dataDisks as a whole, so they
// just set the order. On an input, they would have this volume erased along with another entry's.
func (m *machine) registerDataVolume(disk dataDisk) error {
	volume := m.newChild("index:Volume", "-data-"+string(disk.Name))
	volume.takeAsNamed("permissions")
	volume.takeHost()
	if disk.Pool == "" {
		volume.takeAsNamed("pool")
	}
	for _, input := range []string{"size", "pool", "allowReplace"} {
		if value := m.Given.Value(disk.at + "." + input); value != nil && (input != "pool" || disk.Pool != "") {
			volume.inputs[input] = value
		}
		volume.ignoreWith(disk.at+"."+input, input)
	}
	volume.names["size"], volume.names["allowReplace"] = disk.at+".size", disk.at+".allowReplace"
	volume.inputs["__forMount"] = pulumi.Bool(disk.Mount != "")
	return volume.register(disk.volume, pulumi.DependsOn(m.Given.Dependencies("dataDisks")))
}

// mountOf returns the inputs that say where a data disk is mounted.
func (m *machine) mountOf(disk dataDisk) pulumi.Map {
	mount := pulumi.Map{
		"serial": m.Given.Value(disk.at + ".name"), "mount": m.Given.Value(disk.at + ".mount"),
		"filesystem": m.Given.Value(disk.at + ".filesystem"),
	}
	if disk.volume != nil {
		mount["__madeBlank"] = disk.volume.ForMount
	}
	return mount
}

func (m *machine) mounts() pulumi.Array {
	mounts := pulumi.Array{}
	for _, disk := range m.data {
		mounts = append(mounts, m.mountOf(disk))
	}
	return mounts
}

func (m *machine) attachDisks(domain *child) {
	origin := "image"
	if m.Inputs.Image == "" {
		origin = "baseVolumeId"
	}
	domain.names["disks"], domain.names["disks[0]"], domain.names["disks[0].volumeId"] = "dataDisks", origin, origin
	disks := pulumi.Array{pulumi.Map{"volumeId": m.root.ID()}}
	for i, disk := range m.data {
		at := field.Index("disks", i+1)
		domain.names[at], domain.names[at+".serial"] = disk.at, disk.at+".name"
		disks = append(disks, pulumi.Map{"volumeId": disk.id, "serial": m.Given.Value(disk.at + ".name")})
	}
	domain.inputs["disks"] = disks
	if !m.knowsDataDisks() {
		domain.inputs["disks"] = m.Given.Derive(nil, "dataDisks")
	}
}
