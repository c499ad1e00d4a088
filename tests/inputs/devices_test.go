package inputs

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

var (
	withFolder = props{"filesystems": list{props{"source": "/srv/a", "target": "share"}}}
	with9p     = props{"filesystems": list{props{"source": "/srv/a", "target": "share", "driver": "9p"}}}
	withScreen = props{"graphics": props{}}
)

var deviceCases = []inputCase{
	vary("filesystems", nil, withFolder["filesystems"]).shows("<source type='memfd'/> <access mode='shared'/>"),
	vary("filesystems", withFolder["filesystems"], nil).shows("</currentMemory> <vcpu"),
	vary("filesystems[0].source", "/srv/a", "/srv/b").with(withFolder).shows("<source dir='/srv/b'/>"),
	vary("filesystems[0].target", "share", "other").with(withFolder).shows("<target dir='other'/>"),
	vary("filesystems[0].driver", nil, "9p").with(withFolder).shows("accessmode='mapped'"),
	vary("filesystems[0].readOnly", nil, true).with(with9p).shows("<readonly/>"),
	vary("filesystems[0].accessMode", "mapped", "squash").with(with9p).shows("accessmode='squash'"),

	vary("hostDevices[0].pci", "7E:03.0", harness.AbsentPCI).shows("domain='0x00fe' bus='0x7e' slot='0x03' function='0x1'"),
	vary("hostDevices[0].managed", nil, false).with(props{"hostDevices[0].pci": harness.AbsentPCI}).shows("managed='no'"),
	vary("hostDevices[0].usb", "dead:0001", "DEAD:BEEF").shows("<product id='0xbeef'/>"),
	vary("hostDevices[0].usbAddress", "200:3", "200:009").shows("<address bus='200' device='9'/>"),
	vary("hostDevices[0].mdev", "c2177883-f1bb-47f0-914d-32a22e3a8805", harness.AbsentMdev).shows(harness.AbsentMdev),
	vary("hostDevices[0].mdevModel", "vfio-pci", "vfio-ap").with(props{"hostDevices[0].mdev": harness.AbsentMdev}).refused("VFIO AP"),

	vary("graphics", nil, props{}).shows("<graphics type='vnc' port='-1' autoport='yes' listen='127.0.0.1'>"),
	vary("graphics.type", "vnc", "spice").shows("<graphics type='spice' autoport='yes' listen='127.0.0.1'>"),
	vary("graphics.type", "spice", "vnc").shows("<audio id='1' type='none'/>"),
	vary("graphics.listen", nil, "::1").with(withScreen).shows("address='::1'"),
	vary("graphics.port", nil, 5977).with(withScreen).shows("port='5977' autoport='no'"),
	vary("graphics.password", nil, "k9<'x&Zq").with(withScreen).in(virshSays("dumpxml --security-info ID")).
		shows("passwd='k9&lt;&apos;x&amp;Zq'"),
	vary("graphics.keymap", nil, "de").with(withScreen).shows("keymap='de'"),

	vary("video.model", "qxl", "none").shows("<model type='none'/>"),
	vary("video", props{"model": "virtio"}, nil).shows("<model type='vga'"),
	vary("video.vram", nil, "32m").with(props{"video.model": "vga"}).shows("vram='32768'"),
	vary("video.heads", nil, 2).with(props{"video.model": "virtio"}).shows("heads='2'"),

	vary("consoles[0].type", "serial", "virtio").shows("<target type='virtio' port="),
	vary("consoles[0].logFile", "/srv/own.log", nil).shows("-serial0.log"),
	vary("consoles", nil, list{props{}, props{"logFile": "/srv/second.log"}}).
		shows("<log file='/srv/second.log' append='off'/> <target type='isa-serial' port='1'>"),
	vary("consoles[0].logAppend", nil, true).with(props{"consoles[0].logFile": "/srv/own.log"}).shows("append='on'"),

	vary("watchdog.model", nil, "ib700").shows("<watchdog model='ib700' action='reset'"),
	vary("watchdog.action", nil, "pause").shows("<watchdog model='i6300esb' action='pause'"),

	vary("extraXml", nil, "<memtune><hard_limit unit='GiB'>2</hard_limit></memtune>").shows(">2097152</hard_limit>"),
	vary("extraXml", "<on_crash>restart</on_crash>", nil).shows("<on_crash>destroy</on_crash>"),
}

func init() {
	for kind, cases := range map[string][]inputCase{
		"Domain": deviceCases,
		"Pool": {
			vary("extraXml", nil, "<target><permissions><mode>0750</mode></permissions></target>").replaces("<mode>0750</mode>"),
		},
		"Volume": {
			vary("extraXml", nil, "<target><features><lazy_refcounts/></features></target>").replaces("<lazy_refcounts/>"),
		},
		"Network": {
			vary("extraXml", nil, "<network ipv6='yes'><portgroup name='a'/></network>").shows("<portgroup name='a'>"),
			vary("extraXml", "<portgroup name='a'/>", "<portgroup name='b'/>").shows("</ip> <portgroup name='b'>"),
		},
	} {
		table := inputTables[kind]
		table.cases = append(table.cases, cases...)
		inputTables[kind] = table
	}
}
