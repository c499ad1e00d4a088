package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// oddDomainXML has the devices that the edits need, each with more than its inputs describe.
const oddDomainXML = `<domain type='qemu' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>{name}</name> <description>old</description>
  <memory unit='MiB' dumpCore='off'>256</memory> <vcpu cpuset='0' current='2'>4</vcpu>
  <os><type arch='x86_64' machine='{machine}'>hvm</type><smbios mode='sysinfo'/>{os}</os>
  <sysinfo type='smbios'>
    <bios><entry name='vendor'>v</entry></bios><system><entry name='product'>p</entry><entry name='serial'>old</entry></system>
  </sysinfo>
  {settings}
  <devices>
    <disk type='file'>
      <driver type='qcow2' io='threads' error_policy='stop'/><source file='/srv/{name}.qcow2'/><target dev='vda'/><serial>old</serial>
      <blockio logical_block_size='4096'/>
    </disk>
    <interface type='bridge'>
      <mac address='52:54:00:00:00:01'/><source bridge='br0'/><model type='virtio'/><driver name='qemu' queues='2'/><link state='up'/>
      <bandwidth><inbound average='100' peak='200'/></bandwidth><rom bar='off'/>
    </interface>
    <graphics type='vnc' passwd='' sharePolicy='ignore' websocket='-1' keymap='fr'/>
    <watchdog model='i6300esb' action='pause'/>
    {devices}
  </devices>
</domain>`

// oddPieces has the XML that a domain may get at each placeholder. It gets at most one of each inner list.
var oddPieces = map[string][][]string{
	"{os}": {
		{`<boot dev='network'/><boot dev='hd'/>`},
		{`<bootmenu enable='yes' timeout='0'/>`},
		{`<bios useserial='no' rebootTimeout='0'/>`},
		{`<cmdline>quiet</cmdline>`, `<initrd>/srv/initrd</initrd>`, `<kernel>/srv/vmlinuz</kernel><cmdline>a  b</cmdline>`},
	},
	"{settings}": {
		{`<title>a &amp; b</title>`},
		{`<genid/>`},
		{`<iothreads>2</iothreads>`},
		{`<on_crash>coredump-restart</on_crash>`},
		{
			`<metadata><b:job xmlns:b='urn:b' at='' note='a&#10;b'>one<b:step/>two<![CDATA[ <&> ]]></b:job><!-- why --></metadata>`,
			`<metadata xmlns:c='urn:c'><c:tag/><tag xmlns='urn:d'><tag xmlns=''> </tag></tag></metadata>`,
		},
		{`<features><acpi/><hyperv mode='passthrough'/><vmport state='off'/></features>`, `<features><acpi/><pae/><smm state='on'/></features>`},
		{`<clock offset='variable' adjustment='0' basis='utc'><timer name='pit' tickpolicy='delay'/></clock>`, `<clock offset='localtime'/>`},
		{`<cputune><shares>0</shares><vcpupin vcpu='1' cpuset='0'/><period>10000</period></cputune>`},
		{`<memtune><hard_limit unit='G'>8</hard_limit></memtune>`},
		{`<blkiotune><weight>200</weight></blkiotune>`},
		{`<memoryBacking><nosharepages/><allocation mode='immediate'/></memoryBacking>`},
		{
			`<cpu mode='custom' match='exact' check='partial'><model fallback='allow' vendor_id='GenuineIntel'>Nehalem</model></cpu>`,
			`<cpu mode='host-model'><topology sockets='1' dies='2' cores='2' threads='1'/></cpu>`,
		},
		{`<pm><suspend-to-mem enabled='no'/></pm>`},
		{`<perf><event name='cpu_cycles' enabled='no'/></perf>`},
		{`<seclabel type='static' model='dac' relabel='no'><label>+0:+0</label></seclabel>`},
		{`<qemu:commandline><qemu:arg value='-a'/><qemu:env name='A' value=''/></qemu:commandline>`},
		{`<qemu:capabilities><qemu:del capability='usb-tablet'/></qemu:capabilities>`},
	},
	"{devices}": {
		{`<disk type='network'><source protocol='http' name='/a.img' query='x=1'><host name='localhost' port='81'/>
			<cookies><cookie name='c'>d</cookie></cookies><readahead size='4096'/></source><target dev='vdb'/></disk>`},
		{`<disk type='network'><source protocol='nbd'><host transport='unix' socket='/srv/nbd'/></source><target dev='vdc'/></disk>`},
		{`<disk type='file'><driver type='qcow2' discard='ignore'/><source file='/srv/top'/><target dev='vdd'/>
			<backingStore type='file'><format type='raw'/><source file='/srv/base'/><backingStore/></backingStore>
			<iotune><total_iops_sec>10</total_iops_sec><total_iops_sec_max>20</total_iops_sec_max><group_name>g</group_name></iotune></disk>`},
		{`<disk type='block' device='lun'><source dev='/dev/lun'/><target dev='sdb' bus='scsi'/></disk>`},
		{`<disk type='file' device='cdrom'><target dev='sdc' bus='sata' tray='open'/></disk>`},
		{`<interface type='user'><ip family='ipv4' address='10.0.2.0' prefix='24'/><model type='e1000'/></interface>`},
		{`<interface type='direct' trustGuestRxFilters='yes'><source dev='eth9' mode='vepa'/>
			<model type='virtio'/><link state='up'/></interface>`},
		{`<interface type='bridge'><source bridge='ovs0'/><virtualport type='openvswitch'/><target dev='tap7'/><model type='virtio'/>
			<vlan trunk='yes'><tag id='7'/><tag id='8' nativeMode='tagged'/></vlan><alias name='ua-trunk'/></interface>`},
		{`<filesystem type='mount' accessmode='mapped' fmode='0640'><source dir='/srv'/><target dir='srv'/></filesystem>`},
		{`<hostdev mode='subsystem' type='usb'><source startupPolicy='optional'><vendor id='0x1234'/><product id='0xbeef'/></source></hostdev>`},
		{`<serial type='file'><source path='/srv/serial' append='on'/></serial>`, `<serial type='pty'><log file='/srv/log'/></serial>`},
		{`<channel type='unix'><source mode='bind' path='/srv/channel'/><target type='virtio' name='a.b'/></channel>`},
		{`<graphics type='spice'><listen type='none'/><image compression='off'/></graphics>`},
		{
			`<video><model type='virtio' heads='2'><resolution x='800' y='600'/></model></video>`,
			`<video><model type='virtio' heads='20'/></video>`,
		},
		{`<sound model='ich6'><codec type='micro'/></sound>`, `<sound model='ac97'/><sound model='ac97'/>`},
		{`<input type='tablet' bus='usb'/>`},
		{`<panic model='isa'><address type='isa' iobase='0x505'/></panic>`},
		{`<rng model='virtio'><rate bytes='1' period='10'/><backend model='builtin'/></rng>`},
		{`<memballoon model='virtio' autodeflate='on'><stats period='5'/></memballoon>`, `<memballoon model='none'/>`},
		{`<redirfilter><usbdev vendor='0x15E1' allow='yes'/><usbdev allow='no'/></redirfilter>`},
	},
}

// oneEdit changes one input of an imported domain.
type oneEdit struct {
	input string
	edit  func(imported any) any
	// touches has the paths of the elements and attributes that may change, and shows is in the XML afterwards.
	touches []string
	shows   string
}

func becomes(value any) func(any) any { return func(any) any { return value } }

func withProperty(name string, value any) func(any) any {
	return func(imported any) any {
		object := props{}
		if had, ok := imported.(props); ok {
			maps.Copy(object, had)
		}
		object[name] = value
		return object
	}
}

func firstWithProperty(name string, value any) func(any) any {
	return func(imported any) any {
		items, _ := imported.(list)
		return append(list{withProperty(name, value)(items[0])}, items[1:]...)
	}
}

func withItem(item any) func(any) any {
	return func(imported any) any {
		items, _ := imported.(list)
		return append(slices.Clone(items), item)
	}
}

// A device that is added to a q35 machine comes with a port.
const lastPort = "devices/controller[@model='pcie-root-port']"

var oneEdits = []oneEdit{
	{input: "description", edit: becomes("new"), touches: []string{"description"}, shows: ">new</description>"},
	{input: "tags", edit: becomes(props{"a": "new"}), shows: `value="new"`},
	{input: "memory", edit: becomes("512MiB"), touches: []string{"memory/text", "currentMemory"}, shows: ">524288</currentMemory>"},
	{input: "vcpus", edit: becomes(3), touches: []string{"vcpu/@current"}, shows: "current='3'"},
	{input: "cpu", edit: withProperty("hostCpus", "1"), touches: []string{"vcpu/@cpuset"}, shows: "cpuset='1'"},
	{
		input: "smbios", edit: withProperty("serial", "new"), shows: ">new</entry>",
		touches: []string{"sysinfo/system/entry[@name='serial']/text"},
	},
	{input: "graphics", edit: withProperty("keymap", "de"), touches: []string{"devices/graphics/@keymap"}, shows: "keymap='de'"},
	{input: "watchdog", edit: withProperty("action", "none"), touches: []string{"devices/watchdog/@action"}, shows: "action='none'"},
	{input: "extraXml", edit: becomes("<on_reboot>destroy</on_reboot>"), touches: []string{"on_reboot"}, shows: ">destroy</on_reboot>"},
	{
		input: "qemuArgs", edit: withItem("-new"), shows: "value='-new'",
		touches: []string{"qemu:commandline/qemu:arg[@value='-new']", "@xmlns:qemu"},
	},
	{
		input: "disks", edit: firstWithProperty("serial", "new"), shows: ">new</serial>",
		touches: []string{"devices/disk/target[@dev='vda']/../serial"},
	},
	{
		input: "interfaces", edit: firstWithProperty("mtu", 1400), shows: "size='1400'",
		touches: []string{"devices/interface/mac[@address='52:54:00:00:00:01']/../mtu"},
	},
	{
		input: "disks", edit: withItem(props{"path": "/srv/new", "target": "vdx"}), shows: "/srv/new",
		touches: []string{"devices/disk/target[@dev='vdx']/..", lastPort},
	},
	{
		input: "interfaces", edit: withItem(props{"bridge": "new", "mac": "52:54:00:00:00:02"}), shows: "bridge='new'",
		touches: []string{"devices/interface/source[@bridge='new']/..", lastPort},
	},
}

func oddDomain(name string, random *rand.Rand) string {
	xml := strings.NewReplacer("{name}", name, "{machine}", []string{"pc", "q35"}[random.IntN(2)]).Replace(oddDomainXML)
	for _, placeholder := range slices.Sorted(maps.Keys(oddPieces)) {
		var chosen []string
		for _, choices := range oddPieces[placeholder] {
			if random.IntN(3) > 0 {
				chosen = append(chosen, choices[random.IntN(len(choices))])
			}
		}
		xml = strings.Replace(xml, placeholder, strings.Join(chosen, "\n"), 1)
	}
	return xml
}

// secureXML returns a domain's saved definition with its passwords.
func secureXML(t *testing.T, l *lab.Lab, domain string) string {
	t.Helper()
	return l.Virsh(t, "dumpxml", "--inactive", "--security-info", domain)
}

// xmlWithout returns a domain's XML without the provider's own metadata, and without the elements, attributes
// ("path/@name") and texts ("path/text") at some paths.
func xmlWithout(t *testing.T, xml string, paths ...string) string {
	t.Helper()
	doc := etree.NewDocument()
	doc.ReadSettings.PreserveCData = true
	require.NoError(t, doc.ReadFromString(xml))
	for _, path := range append(slices.Clone(paths), "metadata/pulumi:domain", "metadata/extra:origins") {
		path, attribute, isAttribute := strings.Cut("domain/"+path, "/@")
		path, isText := strings.CutSuffix(path, "/text")
		for _, element := range doc.FindElements(path) {
			switch {
			case isAttribute:
				element.RemoveAttr(attribute)
			case isText:
				element.SetText("")
			default:
				element.Parent().RemoveChild(element)
			}
		}
	}
	for _, container := range slices.Concat(doc.FindElements("domain/metadata"), doc.FindElements("domain/qemu:commandline")) {
		if len(container.ChildElements()) == 0 {
			doc.Root().RemoveChild(container)
		}
	}
	doc.Indent(2)
	text, err := doc.WriteToString()
	require.NoError(t, err)
	return text
}

// allowedPaths returns the paths that an edit may touch in a domain that was as before.
func (e oneEdit) allowedPaths(before string) []string {
	paths := slices.Clone(e.touches)
	if i := slices.Index(paths, lastPort); i >= 0 {
		index := strings.Count(before, "<controller type='pci'")
		paths[i] = fmt.Sprintf("%s[@index='%d']", lastPort, index)
		// If the port before it was alone in its slot, libvirt marks that slot as shared.
		paths = append(paths, fmt.Sprintf("%s[@index='%d']/address[@function='0x0']/@multifunction", lastPort, index-1))
	}
	return paths
}

// Each domain is built from its own seed, and gets the edit that the seed's number picks.
func TestAnEditChangesNothingElseInTheXML(t *testing.T) {
	t.Parallel()
	seeds := len(oneEdits)
	if os.Getenv("LIBVIRT_FAULTS") == "all" {
		seeds *= 10
	}
	s := harness.NewStack(t)
	var domains []harness.Existing
	var before []string
	for seed := range seeds {
		name := lab.UniqueName(fmt.Sprintf("seed%d", seed))
		s.Lab.Virsh(t, "define", harness.XMLFile(t, oddDomain(name, rand.New(rand.NewPCG(uint64(seed), 0)))))
		t.Cleanup(func() { _, _ = s.Lab.TryVirsh("undefine", name) }) // Destroying the stack removes it, unless the import failed.
		// libvirt sorts the controllers that it has added only when it next parses the definition.
		s.Lab.Virsh(t, "define", harness.XMLFile(t, secureXML(t, s.Lab, name)))
		domains = append(domains, harness.Existing{Name: fmt.Sprintf("seed%d", seed), Kind: "Domain", ID: name})
		before = append(before, secureXML(t, s.Lab, name))
	}
	s.Import(domains...)
	s.RequireNoDiff()

	for seed, domain := range domains {
		e := oneEdits[seed%len(oneEdits)]
		s.Patch(domain.Name, props{e.input: e.edit(s.Declared(domain.Name)[e.input])})
	}
	assert.Empty(t, s.Up().Warnings)
	for seed, domain := range domains {
		e, after := oneEdits[seed%len(oneEdits)], secureXML(t, s.Lab, domain.ID)
		assert.Contains(t, after, e.shows, "seed %d edits %s", seed, e.input)
		paths := e.allowedPaths(before[seed])
		assert.Equal(t, xmlWithout(t, before[seed], paths...), xmlWithout(t, after, paths...), "seed %d edits %s", seed, e.input)
	}
	s.RequireNoDiff()
}
