package spec

import (
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainArgs are the inputs of a virtual machine.
type DomainArgs struct {
	// The domain's name. Defaults to the resource's name with a random suffix. Another name renames the same VM, which
	// libvirt does only while it is off.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"restart"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another host moves the VM there with its disks: live if
	// it is running, unless it has `hostDevices` or `filesystems`, or `migration.mode` is `cold`.
	HostName string `pulumi:"host,optional" effect:"move,restart,none"`
	// Free text that libvirt's tools show.
	Description string `pulumi:"description,optional" effect:"live"`
	// Labels of your own, kept in the domain's metadata.
	Tags map[string]string `pulumi:"tags,optional" effect:"live"`
	// Whether the VM should be on. Turning it off is a clean shutdown, and no other edit starts a stopped VM.
	Running bool `pulumi:"running,optional" default:"true" effect:"live"`
	// Whether the VM starts when the host does.
	Autostart bool `pulumi:"autostart,optional" default:"false" effect:"live"`

	// The number of virtual CPUs; 1 for a new VM. Growing up to `maxVcpus` is live, and anything else restarts.
	VCPUs int `pulumi:"vcpus,optional" omitted:"keep" range:"1,4096" effect:"live,restart"`
	// The number of virtual CPUs that the VM can grow to while it runs. Defaults to `vcpus`.
	MaxVCPUs int `pulumi:"maxVcpus,optional" range:"1,4096" effect:"restart"`
	// The guest's memory, such as `2GiB`; `1GiB` for a new VM. Growing up to `maxMemory` is live, and anything else
	// restarts.
	Memory Size `pulumi:"memory,optional" omitted:"keep" effect:"live,restart"`
	// The memory that the VM can grow to while it runs. Defaults to `memory`. The balloon device holds the difference
	// back, so a guest without a balloon driver can use all of it.
	MaxMemory Size `pulumi:"maxMemory,optional" effect:"restart"`
	// The CPU that the guest sees. Defaults to the host's own under KVM. A new emulated VM gets `maximum` on x86-64,
	// and `cortex-a57` on ARM.
	CPU *DomainCPU `pulumi:"cpu,optional" omitted:"defaults" effect:"restart"`
	// Backs the memory with the host's huge pages. `{}` takes the host's default size.
	HugePages *DomainHugePages `pulumi:"hugePages,optional" effect:"restart"`

	// The hypervisor. A new VM gets `kvm` where the host has it, else `qemu` with a warning.
	Type DomainType `pulumi:"type,optional" omitted:"keep" effect:"restart"`
	// The guest's architecture, such as `x86_64` or `aarch64`. A new VM gets the host's.
	Arch Token `pulumi:"arch,optional" omitted:"keep" effect:"replace"`
	// QEMU's machine type, such as `q35`, `pc` or `pc-q35-7.2`. A new VM gets `q35` on x86, and `virt` on ARM.
	Machine Token `pulumi:"machine,optional" omitted:"keep" effect:"restart"`
	// The firmware. A new VM gets `bios` on x86, and `uefi` on ARM.
	Firmware *DomainFirmware `pulumi:"firmware,optional" omitted:"keep" effect:"restart"`
	// An emulated TPM, whose state lasts as long as the domain. `{}` is a TPM 2.0.
	TPM *DomainTPM `pulumi:"tpm,optional" effect:"restart"`
	// What the guest reads about its machine from SMBIOS.
	SMBIOS *DomainSMBIOS `pulumi:"smbios,optional" omitted:"defaults" effect:"restart"`
	// Arguments to add to QEMU's command line, one to an entry. libvirt does not check them, nor grant access to files in them.
	QEMUArgs []string `pulumi:"qemuArgs,optional" effect:"restart"`
	// The kinds of device to boot from, in order. Defaults to the first entry of `disks`, then the first of the other kind.
	BootOrder []BootDevice `pulumi:"bootOrder,optional" effect:"restart"`
	// The ID of an IgnitionDisk, which the guest gets through QEMU's fw_cfg.
	Ignition string `pulumi:"ignition,optional" effect:"restart"`
	// The path on the host of a kernel to boot directly, without a boot loader.
	Kernel HostPath `pulumi:"kernel,optional" effect:"restart"`
	// The path on the host of the initial RAM disk for `kernel`.
	Initrd HostPath `pulumi:"initrd,optional" effect:"restart"`
	// The command line for `kernel`.
	Cmdline string `pulumi:"cmdline,optional" effect:"restart"`

	// The disks and CD drives. The first one boots. An entry is matched by `target`, else by its source, never by its
	// place. Adding or removing a virtio, SCSI or USB data disk is live; another bus, or another boot disk, restarts.
	Disks []DomainDisk `pulumi:"disks,optional" effect:"live,restart"`
	// The network interfaces. An entry is matched by `name`, else `mac`, else its network, and last by its place.
	Interfaces []DomainInterface `pulumi:"interfaces,optional" effect:"live,restart"`
	// The ID of a CloudInitDisk, which is attached as `cloudInitBus` says.
	CloudInit string `pulumi:"cloudInit,optional" effect:"restart"`
	// The seed's bus. On `virtio` it is a read-only disk. On `scsi`, `sata` or `ide` it is a CD, for guests that look for one.
	CloudInitBus Token `pulumi:"cloudInitBus,optional" default:"virtio" effect:"restart"`

	// Folders of the host that the guest can mount. An entry is matched by `target`.
	Filesystems []DomainFilesystem `pulumi:"filesystems,optional" order:"any" effect:"restart"`
	// PCI, USB and mediated devices of the host that the guest takes over.
	HostDevices []DomainHostDevice `pulumi:"hostDevices,optional" order:"any" effect:"restart"`
	// A VNC or SPICE server for the guest's screen. `{}` is VNC on the host's loopback address; by default there is none.
	Graphics *DomainGraphics `pulumi:"graphics,optional" effect:"restart"`
	// The graphics card. A new x86 VM has a VGA card, and gets it back when this is removed.
	Video *DomainVideo `pulumi:"video,optional" effect:"restart"`
	// Text consoles. A new VM has one serial console that logs to a file, which the first `serial` entry configures.
	Consoles []DomainConsole `pulumi:"consoles,optional" effect:"restart"`
	// A watchdog. `{}` is an i6300esb that resets the guest.
	Watchdog *DomainWatchdog `pulumi:"watchdog,optional" effect:"restart"`
	// Elements to merge into libvirt's `<domain>`, for what no input describes, such as `<on_crash>restart</on_crash>`.
	// Removing them here removes them there.
	// Up to 4 MiB, 256 levels of nesting, and 20000 elements and attributes.
	ExtraXML ExtraXML `pulumi:"extraXml,optional" effect:"restart"`

	// What must hold, after every start, before the VM counts as ready.
	WaitFor *DomainWaitFor `pulumi:"waitFor,optional" omitted:"defaults" effect:"none"`
	// How long the guest gets to shut down, or to release one of the Domain's own devices, for which it gets at least 5
	// seconds. After it, `running: false` and deletion force the VM off with a warning.
	ShutdownTimeout Duration `pulumi:"shutdownTimeout,optional" default:"2m" effect:"none"`
	// Whether a restart may force the VM off after `shutdownTimeout`. Otherwise it fails, and the change stays pending.
	ForceStop bool `pulumi:"forceStop,optional" effect:"none"`
	// What to do with a change that needs a restart. Defaults to the provider's `restartPolicy`, else `ifNeeded`.
	RestartPolicy RestartPolicy `pulumi:"restartPolicy,optional" effect:"none"`
	// A stack's domains with the same group restart or move one at a time, across hosts too. The next one stops only when the
	// last is ready again, as `waitForLease` and `waitFor` define it, and a failure stops the roll.
	RestartGroup string `pulumi:"restartGroup,optional" effect:"none"`
	// How the VM moves when `host` changes.
	Migration *DomainMigration `pulumi:"migration,optional" omitted:"defaults" effect:"none"`
	// Whether a change may replace a VM that has UEFI variables or a TPM, which erases their state. Defaults to the
	// provider's `allowReplace`.
	AllowReplace *bool `pulumi:"allowReplace,optional" effect:"none"`

	// DisksUnknownAtCheck records that a disk was already unknown in Check. If one is unknown only in Diff, the engine
	// is asking what happens when it deletes that disk's volume.
	DisksUnknownAtCheck bool `pulumi:"__disksUnknownAtCheck,optional" effect:"none"`
	// EmulatedCPU is the mode that an omitted cpu stands for under emulation on x86-64. A VM that has none keeps qemu64.
	EmulatedCPU CPUMode `pulumi:"__emulatedCpu,optional" omitted:"keep" effect:"none"`
	// FormerNetwork comes from a VirtualMachine that has chosen a user-mode interface by itself. A VM that is already on
	// this network stays there.
	FormerNetwork string `pulumi:"__formerNetwork,optional" effect:"none"`
	// OfMachine comes from a VirtualMachine, whose data disks are those with a serial.
	OfMachine bool `pulumi:"__ofMachine,optional" effect:"none"`
	// Unmounts comes from one that has an agent, which unmounts a data disk before it is unplugged.
	Unmounts bool `pulumi:"__unmounts,optional" effect:"none"`
}

// What a new VM gets when its inputs are silent.
const (
	DefaultVCPUs       = 1
	DefaultMemory Size = "1GiB"
)

const minMemory = 4 * MiB

// VCPULimit is the number of vCPUs that the VM can grow to while it runs.
func (d DomainArgs) VCPULimit() int { return max(d.VCPUs, d.MaxVCPUs) }

// MemoryLimitMiB is the memory that the VM can grow to while it runs.
func (d DomainArgs) MemoryLimitMiB() uint64 { return max(d.Memory.WholeMiB(), d.MaxMemory.WholeMiB()) }

// Validate checks the rules that span a domain's inputs.
func (d DomainArgs) Validate(r field.Report) {
	d.ValidateLimits(r)
	d.validatePlatform(r)
	if d.Memory != "" && d.Memory.Bytes() < minMemory {
		r.Failf("memory", "%s is too little for any guest; check the unit, as in \"512MiB\"", d.Memory)
	}
	if d.Kernel == "" && d.Initrd != "" {
		r.Failf("initrd", "is only used with kernel; set kernel too, or remove it")
	}
	if d.Kernel == "" && d.Cmdline != "" {
		r.Failf("cmdline", "is only used with kernel; set kernel too, or remove it")
	}
	if strings.Contains(d.Cmdline, "\r") {
		r.Failf("cmdline", "has a carriage return, which libvirt's XML does not keep; remove it")
	}
	d.validateDisks(r)
	d.validateInterfaces(r)
	d.validateSharing(r)
	d.validateConsoles(r)
	refuseNonXMLText(r, d)
}

// ValidateLimits checks the inputs that bound each other. It runs again once omitted ones have their kept values.
func (d DomainArgs) ValidateLimits(r field.Report) {
	d.validateFirmware(r)
	if r.Unknown("vcpus", "maxVcpus", "memory", "maxMemory", "cpu") {
		return
	}
	d.validateTuningLimits(r)
	if d.MaxVCPUs != 0 && d.MaxVCPUs < d.VCPUs {
		r.Failf("maxVcpus", "%d is less than vcpus (%d); raise it, or lower vcpus", d.MaxVCPUs, d.VCPUs)
	}
	if d.MaxMemory != "" && d.MaxMemory.WholeMiB() < d.Memory.WholeMiB() {
		r.Failf("maxMemory", "%s is less than memory (%s); raise it, or lower memory", d.MaxMemory, d.Memory)
	}
	if threads := field.OrDefaults(d.CPU).TotalThreads(); threads != 0 && d.VCPUs != 0 && threads != d.VCPULimit() {
		r.Failf("cpu", "sockets × cores × threads is %d, but the VM has up to %d vCPUs; make it equal maxVcpus, "+
			"or vcpus if that is not set", threads, d.VCPULimit())
	}
}

// DomainType is the hypervisor that runs a domain.
type DomainType string

// The hypervisors.
const (
	KVM  DomainType = "kvm"
	QEMU DomainType = "qemu"
	HVF  DomainType = "hvf"
)

// Values lists the values that a DomainType can have.
func (DomainType) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Kvm", Value: string(KVM), Description: "QEMU with Linux's hardware acceleration."},
		{Name: "Qemu", Value: string(QEMU), Description: "QEMU's software emulation, which works anywhere and is slow."},
		{Name: "Hvf", Value: string(HVF), Description: "QEMU with macOS's hardware acceleration."},
	}
}

// MachineFamily is the unversioned alias of a machine type: q35 for pc-q35-7.2.
func MachineFamily(machine Token) Token {
	for prefix, family := range map[string]Token{"pc-q35-": "q35", "pc-i440fx-": "pc", "virt-": "virt"} {
		if strings.HasPrefix(string(machine), prefix) {
			return family
		}
	}
	return machine
}
