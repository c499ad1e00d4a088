package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func plainDomain(extra spec.ExtraXML) spec.DomainArgs {
	return spec.DomainArgs{
		Name: "vm", Type: spec.QEMU, Arch: "x86_64", Machine: "pc", VCPUs: 1, Memory: "1GiB", ExtraXML: extra,
		Disks: []spec.DomainDisk{
			{Path: "/a.qcow2", Target: "vda", Bus: "virtio", Device: "disk"}, {Path: "/dev/b", Target: "vdb", Bus: "virtio", Device: "disk"},
		},
		CloudInit: "/seed.iso", Firmware: &spec.DomainFirmware{Type: spec.UEFI, Loader: "/code.fd", NVRAM: "/vars.fd"},
		TPM: &spec.DomainTPM{Version: "2.0"},
	}
}

func TestAFragmentComesAndGoes(t *testing.T) {
	for extra, shows := range map[spec.ExtraXML]string{
		`<on_crash>restart</on_crash>`: `<on_crash>restart`,
		`<domain><features><acpi/><hyperv><relaxed state='on'/></hyperv></features></domain>`:       `<relaxed state="on"`,
		`<devices><memballoon model='none'/></devices><devices><sound model='ich9'/></devices>`:     `<memballoon model="none"`,
		`<devices><input type='tablet' bus='usb'/><input type='tablet' bus='usb'/></devices>`:       "</input>\n    <input",
		`<devices><disk><target dev='vda'/><driver io='threads'/></disk></devices>`:                 `io="threads"`,
		`<qemu:capabilities><qemu:del capability='x'/></qemu:capabilities>`:                         `capability="x"`,
		`<metadata><app:info xmlns:app='urn:app'><app:owner>me</app:owner></app:info></metadata>`:   `<app:owner>me`,
		`<clock offset='localtime'><timer name='hpet' present='no'/><timer name='rtc'/></clock>`:    `name="rtc"`,
		`<memtune><hard_limit unit='GiB'>2</hard_limit></memtune><vcpu placement='static'>1</vcpu>`: `>2</hard_limit>`,

		// What the inputs decide stays, even where the fragment has repeated it.
		`<devices><disk><target dev='vda' bus='virtio'/><driver name='qemu' type='qcow2' io='threads'/></disk></devices>`: `io="threads"`,
		`<devices><disk type='block'><target dev='vdb'/><source startupPolicy='optional'/></disk></devices>`:              `"optional"`,
		`<devices><disk><target dev='vdz'/><serial>seed</serial></disk></devices>`:                                        `<serial>seed`,
		`<os><loader stateless='no'/></os>`: `stateless="no"`,

		`<devices><tpm><backend type='emulator' persistent_state='yes'/></tpm></devices>`: `version="2.0" persistent_state="yes"`,
	} {
		edit := &DomainEdit{Image: func(d spec.DomainDisk) (DiskImage, error) { return PathImage(d.Source()), nil }}
		args, err := edit.Create("id", plainDomain(""))
		require.NoError(t, err)
		document := func() string {
			doc, err := edit.Def.Marshal()
			require.NoError(t, err)
			return doc
		}
		set := func(extra spec.ExtraXML) string {
			next := args
			next.ExtraXML = extra
			plan, next := change.Domain(args, next, nil)
			args, err = edit.Update(args, next, plan)
			require.NoError(t, err, extra)
			return document()
		}
		plain := document()
		assert.Empty(t, CheckDomainExtra(plainDomain(extra)), extra)
		merged := set(extra)
		assert.Contains(t, merged, shows)
		assert.Equal(t, extra, extraxml.Read(edit.Def, extra))
		assert.Equal(t, merged, set(extra), "merging again")
		assert.Equal(t, plain, set(""), extra)
		assert.NotEqual(t, extra, extraxml.Read(edit.Def, extra))
	}
}

func TestRefusedFragments(t *testing.T) {
	for extra, reason := range map[spec.ExtraXML]string{
		`<name>other</name>`:                                 "sets <name>",
		`<uuid>x</uuid>`:                                     "sets <uuid>",
		`<vcpu>4</vcpu>`:                                     "maxVcpus",
		`<description>a</description>`:                       "(description)",
		`<domain type='kvm'/>`:                               "type",
		`<on_crush>restart</on_crush>`:                       "domain/on_crush",
		`<devices><sound model='ich9' loud='1'/></devices>`:  "domain/devices/sound/@loud",
		`<on_crash>destroy</on_crash><on_crash>a</on_crash>`: "domain/on_crash",
		`<iothreads>many</iothreads>`:                        "does not fit",
	} {
		failures := CheckDomainExtra(plainDomain(extra))
		if assert.Len(t, failures, 1, extra) {
			assert.Contains(t, failures[0].Reason, reason)
		}
	}
	for _, malformed := range []spec.ExtraXML{
		`<a>`, `<a></b>`, `<a b=c/>`, `<a b='1' b='2'/>`, `file.xml`, `<x:a/>`, `</extraXml><extraXml>`,
	} {
		_, err := malformed.Normalize()
		assert.Error(t, err, malformed)
	}
}

func TestQ35sOwnWatchdogIsNeitherImportedNorDrift(t *testing.T) {
	def, err := ParseDomain(`<domain><devices><watchdog model='itco' action='reset'/></devices></domain>`)
	require.NoError(t, err)
	edit := &DomainEdit{Def: def}
	edit.Record.ManageDevices(def, spec.DomainArgs{}, true)
	old := DomainArgs(def, edit.Record, spec.DomainArgs{})
	require.Nil(t, old.Watchdog)

	next := old
	next.Watchdog = &spec.DomainWatchdog{Model: "i6300esb", Action: "pause"}
	plan, next := change.Domain(old, next, nil)
	_, err = edit.Update(old, next, plan)
	require.NoError(t, err)
	assert.Len(t, edit.Def.Devices.Watchdogs, 2)
	assert.Equal(t, next.Watchdog, DomainArgs(edit.Def, edit.Record, next).Watchdog)
}
