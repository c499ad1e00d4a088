package virtxml

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestDiffersOnlyInSettings(t *testing.T) {
	const plain = `<domain><memory>8</memory><currentMemory>8</currentMemory><vcpu>2</vcpu><cpu/></domain>`
	withCells := strings.Replace(plain, "<cpu/>", "<cpu><numa/></cpu>", 1)
	for _, c := range []struct {
		doc, old, text string
		want           bool
	}{
		{doc: plain, old: "<cpu/>", text: "<description>a</description><cpu/>", want: true},
		{doc: plain, old: "<cpu/>", text: `<metadata><p:domain xmlns:p="` + RecordNamespace + `"/></metadata><cpu/>`, want: true},
		{doc: plain, old: ">8<", text: ">9<", want: true},
		{doc: plain, old: "<vcpu>", text: "<vcpu current='1'>", want: true},
		{doc: plain, old: "<cpu/>", text: `<metadata><p:domain xmlns:p="urn:other"/></metadata><cpu/>`},
		{doc: plain, old: ">2<", text: ">3<"},
		{doc: plain, old: "<memory>", text: "<memory dumpCore='off'>"},
		{doc: withCells, old: ">8<", text: ">9<"},
	} {
		assert.Equal(t, c.want, DomainXML(c.doc).DiffersOnlyInSettings(DomainXML(strings.ReplaceAll(c.doc, c.old, c.text))), c.text)
	}
}

func TestAPatchedInterfaceKeepsWhatIsNotModelled(t *testing.T) {
	const doc DomainXML = `<domain><devices><interface type="bridge"><mac address="a"/></interface>` +
		`<interface type="bridge"><mac address="b"/><future/><boot order="1"/></interface></devices></domain>`
	def, err := doc.Parse()
	require.NoError(t, err)
	nic := InterfaceWith(def, "b")
	nic.Boot = nil
	text, err := PatchedInterface{DomainInterface: nic, In: doc}.Marshal()
	require.NoError(t, err)
	assert.Equal(t, `<interface type="bridge"><mac address="b"/><future/></interface>`, text)
}

func TestCheckKept(t *testing.T) {
	for name, c := range map[string]struct{ old, text, wantErr string }{
		"as given":                    {},
		"a machine type's alias":      {old: `machine="q35"`, text: `machine="pc-q35-rhel9.4.0"`},
		"an alias of no known family": {old: `machine="q35"`, text: `machine="pseries-7.2"`},
		"another unit's rounding":     {old: ">1048576<", text: ">1048575<"},
		"another value":               {old: ">1048576<", text: ">524288<", wantErr: "did not keep memory"},
		"a dropped value":             {old: "<description>text</description>", wantErr: "did not keep description"},
	} {
		want := domainWithoutDevices()
		want.Description = "text"
		edit := savedDomain(t, want, "")
		require.Contains(t, definitionXML(t, edit), c.old)
		saved, err := ParseDomain(strings.ReplaceAll(definitionXML(t, edit), c.old, c.text))
		require.NoError(t, err)
		err = CheckKept(saved, edit.Record, want)
		if c.wantErr == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.wantErr, name)
		}
	}
}

func TestAnImportLeavesOutWhatCheckWouldRefuse(t *testing.T) {
	for _, body := range []string{
		`<os><cmdline>quiet</cmdline><initrd>/initrd</initrd></os>`,
		`<devices><graphics type='vnc'><listen type='address' address='localhost'/></graphics></devices>`,
		`<devices><graphics type='vnc' passwd='longer than eight'/></devices>`,
		`<devices><video><model type='virtio' heads='20'/></video></devices>`,
		`<devices><filesystem type='mount'><source dir='relative'/><target dir='a'/></filesystem></devices>`,
		`<devices><serial type='pty'><log file='/a'/></serial><serial type='pty'><log file='/a'/></serial></devices>`,
	} {
		def, err := ParseDomain(`<domain type='qemu'><name>vm</name><memory>65536</memory><vcpu>1</vcpu>` + body + `</domain>`)
		require.NoError(t, err)
		var record Record
		known := field.Defaults[spec.DomainArgs]()
		record.ManageDevices(def, known, true)
		assert.Empty(t, Undeclarable(DomainArgs(def, record, known)), body)
	}
	assert.NotEmpty(t, Undeclarable(spec.DomainArgs{Kernel: "relative"}))
}

// Earlier releases kept no origins.
func TestRemovingAFragmentKeepsTheDiskThatItTuned(t *testing.T) {
	stored, err := os.ReadFile("testdata/extra-origins-v1.xml")
	require.NoError(t, err)
	withoutOrigins := regexp.MustCompile(`(?s)<metadata>.*</metadata>`).ReplaceAllString(string(stored), "")
	for doc, io := range map[string]string{string(stored): "native", withoutOrigins: ""} {
		def, err := ParseDomain(doc)
		require.NoError(t, err)
		old := DomainArgs(def, Record{}, spec.DomainArgs{ExtraXML: `<devices><disk><target dev='vdb'/><driver io='threads'/></disk>
			<disk type='file'><source file='/srv/ours'/><target dev='vdc'/></disk></devices>`})
		next, edit := old, &DomainEdit{Def: def}
		next.ExtraXML = ""
		updateDomain(t, edit, old, next)
		require.Len(t, edit.Def.Devices.Disks, 1)
		disk := edit.Def.Devices.Disks[0]
		assert.Equal(t, []string{"/srv/theirs", "raw", io}, []string{SourceKey(disk.Source), disk.Driver.Type, disk.Driver.IO})
		assert.Nil(t, edit.Def.Metadata)
	}
}
