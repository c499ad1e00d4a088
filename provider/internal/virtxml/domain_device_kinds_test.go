package virtxml

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

type deviceSample struct {
	// declare sets the kind's input.
	declare func(*spec.DomainArgs)
	// keys are what the record then stores.
	keys []string
	// foreign is a device of the same kind that another tool has attached, and foreignMark is a part of its XML.
	foreign, foreignMark string
}

// deviceSamples has an entry for each of deviceKinds, under its first input.
var deviceSamples = map[string]deviceSample{
	"filesystems": {
		declare: func(args *spec.DomainArgs) {
			args.Filesystems = []spec.DomainFilesystem{{Source: "/srv/code", Target: "code", Driver: spec.VirtioFS}}
		},
		keys:    []string{"filesystem code"},
		foreign: `<filesystem type='mount'><source dir='/srv/theirs'/><target dir='theirs'/></filesystem>`, foreignMark: "/srv/theirs",
	},
	"hostDevices": {
		declare: func(args *spec.DomainArgs) {
			args.HostDevices = []spec.DomainHostDevice{{PCI: "0000:03:00.0", Managed: true}, {USB: "046d:c52b", Managed: true}}
		},
		keys:        []string{"hostdev 0000:03:00.0", "hostdev 046d:c52b"},
		foreign:     `<hostdev mode='subsystem' type='usb'><source><vendor id='0x1050'/><product id='0x0407'/></source></hostdev>`,
		foreignMark: "0x1050",
	},
	"graphics": {
		declare: func(args *spec.DomainArgs) {
			args.Graphics = &spec.DomainGraphics{Type: spec.SPICE, Listen: "127.0.0.1", Port: 5901, Keymap: "de"}
		},
		keys:    []string{"graphics spice"},
		foreign: `<graphics type='vnc' port='5999'/>`, foreignMark: "5999",
	},
	"video": {
		declare: func(args *spec.DomainArgs) { args.Video = &spec.DomainVideo{Model: "qxl", VRAM: "32MiB", Heads: 2} },
		keys:    []string{"video"},
		foreign: `<video><model type='bochs'/></video>`, foreignMark: "bochs",
	},
	"consoles": {
		declare: func(args *spec.DomainArgs) {
			args.Consoles = []spec.DomainConsole{{Type: spec.SerialConsole, LogFile: "/srv/own.log"}, {Type: spec.VirtioConsole}}
		},
		keys:    []string{"console serial 0", "console virtio 0"},
		foreign: `<serial type='pty'><log file='/srv/theirs.log'/></serial>`, foreignMark: "/srv/theirs.log",
	},
	"watchdog": {
		declare: func(args *spec.DomainArgs) { args.Watchdog = &spec.DomainWatchdog{Model: "i6300esb", Action: "pause"} },
		keys:    []string{"watchdog"},
		foreign: `<watchdog model='itco' action='reset'/>`, foreignMark: "itco",
	},
}

// forEachKind runs a test on the sample of each kind, with inputs that lack its device and inputs that declare it.
func forEachKind(t *testing.T, test func(t *testing.T, sample deviceSample, plain, declared spec.DomainArgs)) {
	t.Helper()
	for _, kind := range deviceKinds {
		t.Run(kind.inputs[0], func(t *testing.T) {
			sample, ok := deviceSamples[kind.inputs[0]]
			require.True(t, ok, "add a sample of this kind to deviceSamples")
			declared := domainWithoutDevices()
			sample.declare(&declared)
			test(t, sample, domainWithoutDevices(), declared)
		})
	}
}

func domainWithoutDevices() spec.DomainArgs {
	return spec.DomainArgs{
		Name: "vm", Type: spec.QEMU, Arch: "x86_64", Machine: "q35", VCPUs: 1, Memory: "1GiB", Firmware: &spec.DomainFirmware{Type: spec.BIOS},
	}
}

// savedDomain creates a domain, and reads its definition back from XML with the given devices added.
func savedDomain(t *testing.T, args spec.DomainArgs, devices string) *DomainEdit {
	t.Helper()
	edit := &DomainEdit{LogDir: "/logs"}
	_, err := edit.Create("id", args)
	require.NoError(t, err)
	edit.Def, err = ParseDomain(strings.Replace(definitionXML(t, edit), "</devices>", devices+"</devices>", 1))
	require.NoError(t, err)
	return edit
}

func updateDomain(t *testing.T, edit *DomainEdit, old, next spec.DomainArgs) {
	t.Helper()
	plan, next := change.Domain(old, next, nil)
	_, err := edit.Update(old, next, plan)
	require.NoError(t, err)
}

// definitionXML returns the definition without an empty <memoryBacking>, which libvirt drops.
func definitionXML(t *testing.T, edit *DomainEdit) string {
	t.Helper()
	doc, err := edit.Def.Marshal()
	require.NoError(t, err)
	return strings.Replace(doc, "  <memoryBacking></memoryBacking>\n", "", 1)
}

func TestEveryDeviceKindReadsBack(t *testing.T) {
	forEachKind(t, func(t *testing.T, sample deviceSample, plain, declared spec.DomainArgs) {
		edit := savedDomain(t, declared, "")
		assert.Equal(t, sample.keys, edit.Record.Devices)
		assert.Equal(t, declared, DomainArgs(edit.Def, edit.Record, plain))
	})
}

func TestEveryDeviceKindIsImportedUnlessItIsADefault(t *testing.T) {
	forEachKind(t, func(t *testing.T, sample deviceSample, _, declared spec.DomainArgs) {
		var record Record
		record.ManageDevices(savedDomain(t, declared, "").Def, spec.DomainArgs{}, true)
		assert.Equal(t, sample.keys, record.Devices)
	})
}

func TestEveryDeviceKindIsReleasedWithoutATrace(t *testing.T) {
	forEachKind(t, func(t *testing.T, _ deviceSample, plain, declared spec.DomainArgs) {
		edit, want := savedDomain(t, declared, ""), savedDomain(t, plain, "")
		require.NotEqual(t, definitionXML(t, want), definitionXML(t, edit))
		updateDomain(t, edit, declared, plain)
		assert.Equal(t, definitionXML(t, want), definitionXML(t, edit))
		assert.Equal(t, want.Record.XML(), edit.Record.XML())
	})
}

func TestEveryDeviceKindLeavesAnotherToolsDeviceAlone(t *testing.T) {
	forEachKind(t, func(t *testing.T, sample deviceSample, plain, declared spec.DomainArgs) {
		edit := savedDomain(t, plain, sample.foreign)
		before := definitionXML(t, edit)
		assert.Equal(t, plain, DomainArgs(edit.Def, edit.Record, plain), "it is no drift")

		updateDomain(t, edit, plain, declared)
		assert.Contains(t, definitionXML(t, edit), sample.foreignMark)
		assert.Equal(t, declared, DomainArgs(edit.Def, edit.Record, plain))

		updateDomain(t, edit, declared, plain)
		assert.Equal(t, before, definitionXML(t, edit))
	})
}

func TestTheRecordListsDeviceKeysInAFixedOrder(t *testing.T) {
	var args spec.DomainArgs
	var want []string
	for _, input := range []string{"filesystems", "hostDevices", "consoles", "graphics", "video", "watchdog"} {
		deviceSamples[input].declare(&args)
		want = append(want, deviceSamples[input].keys...)
	}
	assert.Equal(t, want, declaredDevices(args))
}

// A misspelt input would never count as changed, so its section would not be written by an update.
func TestEverySectionAndDeviceKindNamesRealInputs(t *testing.T) {
	for _, section := range domainSections { // These include the kinds.
		require.NotEmpty(t, section.inputs)
		for _, path := range section.inputs {
			parent := reflect.TypeFor[spec.DomainArgs]()
			for name := range strings.SplitSeq(path, ".") {
				property, ok := field.Named(parent, name)
				require.True(t, ok, "%s is not a property of a Domain", path)
				parent = field.Elem(property.Type)
			}
		}
	}
}
