package virtxml

import (
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// deviceKind holds all that is particular to one kind of cold device: one that a VM gains or loses only by a restart.
//
// Each device has a key, such as "graphics vnc". The record stores the keys of the devices that the provider manages,
// so their spelling must never change. Devices with other keys belong to other tools, and are left alone.
type deviceKind struct {
	// inputs are the property paths whose change makes write run.
	inputs []string
	// write adds or edits the devices that the inputs declare. It removes none: releaseDevices has done that.
	write func(*libvirtxml.Domain, spec.DomainArgs)
	// read sets the kind's inputs from a definition that has only the managed devices.
	read func(*libvirtxml.Domain, *spec.DomainArgs)
	// declaredKeys returns the keys of the devices that the inputs declare.
	declaredKeys func(spec.DomainArgs) []string
	// remove takes out the kind's devices whose key is dropped. A device that no input can describe has the key "".
	// It assigns new slices, because the list may share its old ones with another definition.
	remove func(devices *libvirtxml.DomainDeviceList, drop func(key string) bool)
	// recordOrder is the position of the kind's keys in the record.
	recordOrder int

	// The remaining fields are optional.

	// addDefault adds the device that a new domain has even if its inputs declare none.
	addDefault func(def *libvirtxml.Domain, logDir string)
	// readOnImport replaces read in an import, to leave out the devices that a domain gets by default.
	readOnImport func(*libvirtxml.Domain, *spec.DomainArgs)
	// builtIn lists the keys of the devices that a domain has without asking, which the inputs may take over.
	builtIn []string
	// keptOnRelease lists the keys of devices that stay in the definition when the inputs stop declaring them.
	keptOnRelease []string
	// afterRelease runs once the released devices are gone, to restore defaults and remove what depended on them.
	afterRelease func(*DomainEdit, deviceRelease)
	// afterEdit runs at the end of every edit, to adjust settings elsewhere in the definition that the devices need.
	afterEdit func(*DomainEdit, spec.DomainArgs)
	// onMachineChange removes what does not carry over to another machine type.
	onMachineChange func(*libvirtxml.DomainDeviceList)
}

// deviceKinds lists the cold devices, in the order in which they are written.
var deviceKinds = []deviceKind{
	{
		inputs: []string{"filesystems"}, write: writeFilesystems, read: readFilesystems,
		declaredKeys: declaredFilesystems, remove: removeFilesystems, recordOrder: 1,
		afterEdit: (*DomainEdit).shareMemory,
	},
	{
		inputs: []string{"hostDevices"}, write: writeHostDevices, read: readHostDevices,
		declaredKeys: declaredHostDevices, remove: removeHostDevices, recordOrder: 2,
	},
	{
		inputs: []string{"graphics"}, write: writeGraphics, read: readGraphics,
		declaredKeys: declaredGraphics, remove: removeGraphics, recordOrder: 4,
		afterRelease: removeSpiceDevices,
	},
	{
		inputs: []string{"video"}, write: writeVideo, read: readVideo,
		declaredKeys: declaredVideo, remove: removeVideo, recordOrder: 5,
		addDefault: addDefaultVideo, readOnImport: importVideo, afterRelease: restoreDefaultVideo, builtIn: []string{videoKey},
	},
	{
		inputs: []string{"consoles"}, write: writeConsoles, read: readConsoles,
		declaredKeys: declaredConsoles, remove: removeConsoles, recordOrder: 3,
		addDefault: addDefaultConsole, readOnImport: importConsoles, builtIn: []string{firstSerialKey},
		keptOnRelease: []string{firstSerialKey}, afterRelease: restoreDefaultConsoleLog,
	},
	{
		inputs: []string{"watchdog", "machine"}, write: writeWatchdog, read: readWatchdog,
		declaredKeys: declaredWatchdog, remove: removeWatchdogs, recordOrder: 6,
		readOnImport: importWatchdog, onMachineChange: removeBuiltInWatchdog, builtIn: []string{watchdogKey(builtInWatchdog)},
	},
}
