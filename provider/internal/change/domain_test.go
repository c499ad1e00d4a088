package change

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

type (
	vmArgs       = spec.DomainArgs
	effectByPath = map[string]Effect
)

func hardDisk(source string) spec.DomainDisk {
	return spec.DomainDisk{VolumeID: source, Device: spec.DeviceDisk}
}

func nicOn(network string) spec.DomainInterface {
	return spec.DomainInterface{Network: network, Model: "virtio", LinkUp: true}
}

// writtenVM is a domain as its program has it.
func writtenVM() vmArgs {
	d := field.Defaults[vmArgs]()
	d.Name, d.VCPUs, d.MaxVCPUs, d.Memory, d.MaxMemory = "vm", 2, 4, "1GiB", "2GiB"
	d.Disks = []spec.DomainDisk{hardDisk("/root"), hardDisk("/a"), hardDisk("/b"), {VolumeID: "/iso", Device: spec.DeviceCDROM}}
	d.Interfaces = []spec.DomainInterface{nicOn("front"), nicOn("back"), nicOn("back")}
	d.Interfaces[2].Name = "sync"
	return d
}

// storedVM is writtenVM with what its creation chose.
func storedVM() vmArgs {
	d := writtenVM()
	d.Type, d.Arch, d.Machine = spec.KVM, "x86_64", "pc-q35-7.2"
	for i, target := range []spec.Token{"vda", "vdb", "vdc", "sda"} {
		d.Disks[i].Target, d.Disks[i].Bus = target, d.Disks[i].BusOn(d.Machine)
	}
	d.Interfaces[0].MAC, d.Interfaces[1].MAC, d.Interfaces[2].MAC = "52:54:00:00:00:00", "52:54:00:00:00:01", "52:54:00:00:00:02"
	return d
}

func planVM(edit func(*vmArgs), unknown ...string) (effectByPath, vmArgs) {
	next := writtenVM()
	edit(&next)
	plan, settled := Domain(storedVM(), next, unknown)
	effects := effectByPath{}
	for _, c := range plan {
		effects[c.Path] = max(effects[c.Path], c.Effect)
	}
	return effects, settled
}

var domainEdits = []struct {
	path   string
	effect Effect
	edit   func(*vmArgs)
}{
	{path: "restartPolicy", effect: None, edit: func(d *vmArgs) { d.RestartPolicy = "never" }},
	{path: "restartGroup", effect: None, edit: func(d *vmArgs) { d.RestartGroup = "web" }},
	{path: "shutdownTimeout", effect: None, edit: func(d *vmArgs) { d.ShutdownTimeout = "1s" }},
	{path: "forceStop", effect: None, edit: func(d *vmArgs) { d.ForceStop = true }},
	{path: "waitFor.agent", effect: None, edit: func(d *vmArgs) { d.WaitFor = &spec.DomainWaitFor{Agent: true} }},
	{path: "interfaces[0].waitForLease", effect: None, edit: func(d *vmArgs) { d.Interfaces[0].WaitForLease = true }},
	{path: "interfaces[2].name", effect: None, edit: func(d *vmArgs) { d.Interfaces[2].Name = "renamed" }},
	{path: "disks", effect: None, edit: func(d *vmArgs) { slices.Reverse(d.Disks[1:]) }},
	{path: "interfaces", effect: None, edit: func(d *vmArgs) { slices.Reverse(d.Interfaces) }},

	{path: "description", effect: Live, edit: func(d *vmArgs) { d.Description = "x" }},
	{path: "tags", effect: Live, edit: func(d *vmArgs) { d.Tags = map[string]string{"a": "b"} }},
	{path: "autostart", effect: Live, edit: func(d *vmArgs) { d.Autostart = true }},
	{path: "running", effect: Live, edit: func(d *vmArgs) { d.Running = false }},
	{path: "vcpus", effect: Live, edit: func(d *vmArgs) { d.VCPUs = 4 }},
	{path: "memory", effect: Live, edit: func(d *vmArgs) { d.Memory = "2GiB" }},
	{path: "disks[1]", effect: Live, edit: func(d *vmArgs) { d.Disks = slices.Insert(d.Disks, 1, hardDisk("/new")) }},
	{path: "disks[1]", effect: Live, edit: func(d *vmArgs) { d.Disks = slices.Delete(d.Disks, 1, 2) }},
	{path: "disks[1].volumeId", effect: Live, edit: func(d *vmArgs) { d.Disks[1].VolumeID, d.Disks[1].Target = "/new", "vdb" }},
	{path: "disks[3].volumeId", effect: Live, edit: func(d *vmArgs) { d.Disks[3].VolumeID = "/other" }},
	{path: "disks[3].volumeId", effect: Live, edit: func(d *vmArgs) { d.Disks[3].VolumeID = "" }},
	{path: "interfaces[0]", effect: Live, edit: func(d *vmArgs) { d.Interfaces = slices.Insert(d.Interfaces, 0, nicOn("new")) }},
	{path: "interfaces[1]", effect: Live, edit: func(d *vmArgs) { d.Interfaces = slices.Delete(d.Interfaces, 1, 2) }},
	{path: "interfaces[0].network", effect: Live, edit: func(d *vmArgs) { d.Interfaces[0].Network = "new" }},
	{path: "interfaces[2].network", effect: Live, edit: func(d *vmArgs) { d.Interfaces[2].Network = "front" }},
	{path: "interfaces[0].linkUp", effect: Live, edit: func(d *vmArgs) { d.Interfaces[0].LinkUp = false }},

	{path: "vcpus", effect: Restart, edit: func(d *vmArgs) { d.VCPUs = 1 }},
	{path: "memory", effect: Restart, edit: func(d *vmArgs) { d.Memory = "512MiB" }},
	{path: "maxVcpus", effect: Restart, edit: func(d *vmArgs) { d.MaxVCPUs = 0 }},
	{path: "maxMemory", effect: Restart, edit: func(d *vmArgs) { d.MaxMemory = "4GiB" }},
	{path: "cpu.mode", effect: Restart, edit: func(d *vmArgs) { d.CPU = &spec.DomainCPU{Mode: "host-model"} }},
	{path: "machine", effect: Restart, edit: func(d *vmArgs) { d.Machine = "pc-q35-8.0" }},
	{path: "type", effect: Restart, edit: func(d *vmArgs) { d.Type = spec.HVF }},
	{path: "cloudInit", effect: Restart, edit: func(d *vmArgs) { d.CloudInit = "/seed" }},
	{path: "kernel", effect: Restart, edit: func(d *vmArgs) { d.Kernel = "/vmlinuz" }},
	{path: "disks[0].volumeId", effect: Restart, edit: func(d *vmArgs) { d.Disks[0].VolumeID = "/new" }},
	{path: "disks[0]", effect: Restart, edit: func(d *vmArgs) { slices.Reverse(d.Disks[:2]) }},
	{path: "disks[1].serial", effect: Restart, edit: func(d *vmArgs) { d.Disks[1].Serial = "x" }},
	{path: "disks[1].target", effect: Restart, edit: func(d *vmArgs) { d.Disks[1].Target = "vdf" }},
	{path: "disks[3]", effect: Restart, edit: func(d *vmArgs) { d.Disks = d.Disks[:3] }},
	{path: "interfaces[0].model", effect: Restart, edit: func(d *vmArgs) { d.Interfaces[0].Model = "e1000" }},
	{path: "interfaces[0].mac", effect: Restart, edit: func(d *vmArgs) { d.Interfaces[0].MAC = "52:54:00:00:00:09" }},

	{path: "name", effect: Restart, edit: func(d *vmArgs) { d.Name = "other" }},
	{path: "arch", effect: Replace, edit: func(d *vmArgs) { d.Arch = "i686" }},
}

func TestEachDomainEditIsOneChange(t *testing.T) {
	for i, c := range domainEdits {
		effects, _ := planVM(c.edit)
		assert.Equal(t, effectByPath{c.path: c.effect}, effects, "case %d", i)
	}
}

func TestOtherSpellingsOfADomainAreNoChange(t *testing.T) {
	for name, edit := range map[string]func(*vmArgs){
		"as written":       func(*vmArgs) {},
		"kept values":      func(d *vmArgs) { d.VCPUs, d.Memory = 0, "" },
		"sizes":            func(d *vmArgs) { d.Memory, d.MaxMemory = "1024M", "2 gib" },
		"machine alias":    func(d *vmArgs) { d.Machine = "q35" },
		"default CPU":      func(d *vmArgs) { d.CPU = &spec.DomainCPU{Mode: spec.CPUHostPassthrough} },
		"path of a volume": func(d *vmArgs) { d.Disks[0].VolumeID, d.Disks[0].Path = "", "/root" },
		"chosen values":    func(d *vmArgs) { *d = storedVM() },
		"read-only CD":     func(d *vmArgs) { d.Disks[3].ReadOnly = true },
	} {
		effects, _ := planVM(edit)
		assert.Empty(t, effects, name)
	}
}

func TestReorderedDevicesKeepTheirTargetsAndMACs(t *testing.T) {
	_, settled := planVM(func(d *vmArgs) {
		slices.Reverse(d.Disks)
		slices.Reverse(d.Interfaces)
	})
	assert.ElementsMatch(t, storedVM().Disks, settled.Disks)
	assert.ElementsMatch(t, storedVM().Interfaces, settled.Interfaces)
}

func TestAClaimedTargetOrMACIsNotAlsoKept(t *testing.T) {
	_, settled := planVM(func(d *vmArgs) {
		d.Disks[2].Target = "vdb"
		d.Interfaces[2].MAC = storedVM().Interfaces[0].MAC
	})
	assert.NotEqual(t, settled.Disks[1].Target, settled.Disks[2].Target)
	assert.NotEqual(t, settled.Interfaces[0].MAC, settled.Interfaces[2].MAC)
}

func TestGrowthPastHeadroomHasAHint(t *testing.T) {
	old := vmArgs{VCPUs: 1, Memory: "1GiB"}
	plan, _ := Domain(old, vmArgs{VCPUs: 2, Memory: "2GiB"}, nil)
	assert.Equal(t, []string{"memory", "vcpus"}, plan.Only(Restart).Inputs())
	for _, c := range plan {
		assert.Contains(t, c.Hint, "set max")
	}
	plan, _ = Domain(old, vmArgs{MaxVCPUs: 1, MaxMemory: "1GiB"}, nil)
	assert.Equal(t, None, plan.Effect(), "limits that are spelled out as they were")
}

func TestUnknownDomainInputsGetTheirWorstEffect(t *testing.T) {
	for path, edit := range map[string]func(*vmArgs){
		"vcpus":             func(d *vmArgs) { d.VCPUs = 0 },
		"memory":            func(d *vmArgs) { d.Memory = field.UnknownString },
		"maxVcpus":          func(d *vmArgs) { d.MaxVCPUs = 0 },
		"cpu":               func(d *vmArgs) { d.CPU = nil },
		"disks":             func(d *vmArgs) { d.Disks = nil },
		"interfaces":        func(d *vmArgs) { d.Interfaces = nil },
		"disks[0].volumeId": func(d *vmArgs) { d.Disks[0].VolumeID = field.UnknownString },
		"disks[4]":          func(d *vmArgs) { d.Disks = append(d.Disks, spec.DomainDisk{}) },
		"interfaces[0].mac": func(d *vmArgs) { d.Interfaces[0].MAC = field.UnknownString },
	} {
		effects, _ := planVM(edit, path)
		assert.Equal(t, effectByPath{path: Restart}, effects)
	}
	effects, _ := planVM(func(d *vmArgs) { d.Disks = append(d.Disks, hardDisk(field.UnknownString)) }, "disks[4].volumeId")
	assert.Equal(t, effectByPath{"disks[4]": Live}, effects, "a new volume is plugged whatever its ID")
}

func TestPendingFollowsEditsAndTheirUndoing(t *testing.T) {
	var pending Pending
	saved := storedVM()
	for i, step := range []struct {
		edit func(*vmArgs)
		want []string
	}{
		{edit: func(d *vmArgs) { d.Description, d.ForceStop = "live", true }, want: nil},
		{edit: func(d *vmArgs) { d.Kernel = "/one" }, want: []string{"kernel"}},
		{edit: func(d *vmArgs) { d.Kernel, d.CPU = "/two", &spec.DomainCPU{Mode: "maximum"} }, want: []string{"cpu", "kernel"}},
		{edit: func(d *vmArgs) { d.Kernel = "" }, want: []string{"cpu"}},
		{edit: func(d *vmArgs) { d.CPU = &spec.DomainCPU{Mode: spec.CPUHostPassthrough} }, want: nil},
		{edit: func(d *vmArgs) { d.Memory = "512MiB" }, want: []string{"memory"}},
		{edit: func(d *vmArgs) { d.Memory, d.VCPUs = "256MiB", 3 }, want: []string{"memory", "vcpus"}},
	} {
		next := saved
		step.edit(&next)
		plan, settled := Domain(saved, next, nil)
		pending, saved = pending.After(plan, saved, settled, []string{"vcpus", "memory"}), settled
		assert.Equal(t, step.want, pending.Inputs(), "step %d", i)
	}
	assert.EqualValues(t, "1GiB", pending.Memory(saved.Memory), "the VM still runs with what it booted with")
}

func TestMoreCPUsRestartAnARMGuest(t *testing.T) {
	for arch, want := range map[spec.Token]Effect{"x86_64": Live, spec.AArch64: Restart} {
		old := vmArgs{Arch: arch, VCPUs: 1, MaxVCPUs: 4}
		plan, _ := Domain(old, vmArgs{VCPUs: 2, MaxVCPUs: 4}, nil)
		assert.Equal(t, want, plan.Effect(), arch)
		plan, _ = Domain(old, old, nil)
		assert.Empty(t, plan, arch)
	}
}
