package inputs

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

var (
	withDisk = props{"disks": list{props{"path": "/srv/{name}.img"}}}
	withNIC  = props{"interfaces": list{props{"network": "${net.name}"}}}

	withForward   = props{"interfaces": list{props{"user": props{"portForwards": list{props{"hostPort": 2222, "guestPort": 22}}}}}}
	withCephDisk  = props{"disks": list{props{"rbd": props{"image": "vms/a", "user": "a", "secretId": harness.CephKeyID}}}}
	withShapedNIC = props{"interfaces": list{props{
		"network": "${net.name}", "bandwidth": props{"inbound": props{"average": "1MiB"}, "outbound": props{"average": "1MiB"}},
	}}}
)

var _ = walkInputs("Domain", inputTable{
	site: func(s *harness.Stack) {
		s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
		s.Set("nic-filter", "NetworkFilter", props{})
		s.Set("nic-filter2", "NetworkFilter", props{})
		s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	},
	// The pc machine has a fifth of the XML of q35.
	base: props{"running": false, "type": "qemu", "machine": "pc"},
	look: virshSays("dumpxml --inactive ID; dominfo ID"),
	cases: []inputCase{
		vary("name", nil, "{name}").shows("<name>{name}</name>"),
		vary("description", nil, "a <b>").shows("<description>a &lt;b&gt;</description>"),
		vary("tags", nil, props{"role": "web"}).shows(`key="role" value="web"`),
		vary("running", false, true).with(props{"memory": "32MiB", "shutdownTimeout": "100ms"}).shows("State: running"),
		vary("autostart", nil, true).shows("Autostart: enable"),

		vary("vcpus", nil, 2).shows(">2</vcpu>"),
		vary("maxVcpus", nil, 4).shows("current='1'>4</vcpu>"),
		vary("memory", nil, "512MiB").shows(">524288</currentMemory>"),
		vary("maxMemory", nil, "2GiB").shows(">2097152</memory>"),
		vary("cpu.mode", nil, "host-model").shows("<cpu mode='host-model'"),
		vary("cpu.model", nil, "Nehalem").shows(">Nehalem</model>"),
		vary("cpu.sockets", nil, 2).with(props{"vcpus": 2}).shows("sockets='2'"),
		vary("cpu.cores", nil, 2).with(props{"vcpus": 2}).shows("cores='2'"),
		vary("cpu.threads", nil, 2).with(props{"vcpus": 2}).shows("threads='2'"),

		vary("type", "qemu", "hvf").refused("hvf"),
		vary("arch", nil, "i686").replaces("arch='i686'"),
		vary("machine", "pc", "q35").shows("machine='pc-q35-"),
		vary("kernel", nil, "{kernel}").shows("<kernel>{kernel}</kernel>"),
		vary("initrd", nil, "{initrd}").with(props{"kernel": "{kernel}"}).shows("<initrd>{initrd}</initrd>"),
		vary("cmdline", nil, "quiet").with(props{"kernel": "{kernel}"}).shows("<cmdline>quiet</cmdline>"),
		vary("cloudInit", nil, "${seed.id}").shows("<source file='${seed.path}'/>"),

		vary("disks[0].volumeId", nil, "${data.id}").with(props{"disks[0].device": "cdrom"}).shows("<source file='${data.path}'/>"),
		vary("disks[0].path", "/srv/a.img", "/srv/b.img").shows("<source file='/srv/b.img'/>"),
		vary("disks[0].format", nil, "qcow2").with(withDisk).shows("type='qcow2'"),
		vary("disks[0].target", nil, "vdc").with(withDisk).shows("<target dev='vdc'"),
		vary("disks[0].bus", nil, "scsi").with(withDisk).shows("<target dev='sda' bus='scsi'/>"),
		vary("disks[0].device", nil, "cdrom").with(withDisk).shows("device='cdrom'"),
		vary("disks[0].readOnly", nil, true).with(withDisk).shows("<readonly/>"),
		vary("disks[0].serial", nil, "abc").with(withDisk).shows("<serial>abc</serial>"),
		vary("disks[0].cache", nil, "unsafe").with(withDisk).shows("cache='unsafe'"),
		vary("disks[0].url", "http://localhost/a.img", "https://localhost/a%20b.img?v=1").shows("name='/a b.img' query='v=1'"),
		vary("disks[0].rbd.image", "vms/a", "vms/b").shows("protocol='rbd' name='vms/b'"),
		vary("disks[0].rbd.monitors", nil, list{"localhost", "[::1]:3300"}).with(withCephDisk).shows("<host name='::1' port='3300'/>"),
		vary("disks[0].rbd.user", "a", "b").with(withCephDisk).shows("<auth username='b'>"),
		vary("disks[0].rbd.secretId", harness.CephKeyID, "client.a").with(withCephDisk).shows("<secret type='ceph' usage='client.a'/>"),
		vary("disks[0].wwn", nil, "0x5000C50015EA71AD").with(props{"disks": list{props{"path": "/srv/a.img", "bus": "scsi"}}}).
			shows("<wwn>5000c50015ea71ad</wwn>"),
		vary("disks[0].discard", nil, true).with(withDisk).shows("discard='unmap'"),
		vary("disks[0].limits.bytesPerSecond", nil, "1MB").with(withDisk).shows("<total_bytes_sec>1000000<"),
		vary("disks[0].limits.readBytesPerSecond", nil, "1M").with(withDisk).shows("<read_bytes_sec>1048576<"),
		vary("disks[0].limits.writeBytesPerSecond", nil, "1M").with(withDisk).shows("<write_bytes_sec>1048576<"),
		vary("disks[0].limits.iops", nil, 50).with(withDisk).shows("<total_iops_sec>50<"),
		vary("disks[0].limits.readIops", nil, 50).with(withDisk).shows("<read_iops_sec>50<"),
		vary("disks[0].limits.writeIops", nil, 50).with(withDisk).shows("<write_iops_sec>50<"),
		vary("cloudInitBus", nil, "ide").with(props{"cloudInit": "${seed.id}"}).shows("<target dev='hdd' bus='ide'/>"),

		vary("interfaces[0].network", "${net.name}", "${net2.id}").shows("<source network='${net2.name}'/>"),
		vary("interfaces[0].bridge", "br0", "br1").shows("<source bridge='br1'/>"),
		vary("interfaces[0].direct.device", "eth0", "eth1").shows("<source dev='eth1'"),
		vary("interfaces[0].direct.mode", nil, "vepa").with(props{"interfaces[0].direct.device": "eth0"}).shows("mode='vepa'"),
		vary("interfaces[0].user.portForwards[0].hostPort", 2222, 2223).with(withForward).needing(passt).
			shows("<range start='2223' to='22'/>"),
		vary("interfaces[0].user.portForwards[0].guestPort", 22, 80).with(withForward).needing(passt).
			shows("<range start='2222' to='80'/>"),
		vary("interfaces[0].user.portForwards[0].protocol", nil, "udp").with(withForward).needing(passt).
			shows("<portForward proto='udp'"),
		vary("interfaces[0].user.portForwards[0].hostAddress", nil, "0.0.0.0").with(withForward).needing(passt).
			shows("address='0.0.0.0'"),
		vary("interfaces[1].boot", nil, true).
			with(props{"bootOrder": list{"network"}, "interfaces": list{props{"bridge": "br0"}, props{"bridge": "br1"}}}).
			shows("<source bridge='br1'/> <model type='virtio'/> <boot order='1'/>"),
		vary("interfaces[0].name", nil, "front").with(withNIC).shows(`name="front"`),
		vary("interfaces[0].mac", nil, "52:54:00:AA:00:01").with(withNIC).shows("<mac address='52:54:00:aa:00:01'/>"),
		vary("interfaces[0].model", nil, "e1000").with(withNIC).shows("<model type='e1000'/>"),
		vary("interfaces[0].linkUp", nil, false).with(withNIC).shows("<link state='down'/>"),
		vary("interfaces[0].mtu", nil, 9000).with(withNIC).shows("<mtu size='9000'/>"),
		vary("interfaces[0].vlan.id", 41, 42).with(withNIC).shows("<vlan> <tag id='42'/>"),
		vary("interfaces[0].vlan.trunk", list{6}, list{7}).with(withNIC).shows("<vlan trunk='yes'> <tag id='7'/>"),
		vary("interfaces[0].bandwidth.inbound.average", "1MiB", "1MB").with(withNIC).shows("<inbound average='977'/>"),
		vary("interfaces[0].bandwidth.inbound.peak", nil, "2MiB").with(withShapedNIC).shows("<inbound average='1024' peak='2048'/>"),
		vary("interfaces[0].bandwidth.inbound.burst", nil, "2MiB").with(withShapedNIC).shows("<inbound average='1024' burst='2048'/>"),
		vary("interfaces[0].bandwidth.outbound.average", "1MiB", "1MB").with(withNIC).shows("<outbound average='977'/>"),
		vary("interfaces[0].bandwidth.outbound.peak", nil, "2MiB").with(withShapedNIC).shows("<outbound average='1024' peak='2048'/>"),
		vary("interfaces[0].bandwidth.outbound.burst", nil, "2MiB").with(withShapedNIC).shows("<outbound average='1024' burst='2048'/>"),
		vary("interfaces[0].filter.name", "${nic-filter2.name}", "${nic-filter.name}").with(withNIC).shows("filter='${nic-filter.name}'"),
		vary("interfaces[0].filter.parameters", nil, props{"IP": list{"10.0.0.5"}}).with(withNIC).
			with(props{"interfaces[0].filter.name": "${nic-filter.name}"}).shows("<parameter name='IP' value='10.0.0.5'/>"),
		vary("interfaces[0].waitForLease", nil, true).with(withNIC).inert(),
		vary("interfaces[0].addresses", nil, list{"{site}.7"}).with(props{"interfaces[0].network": "${net.name}"}).
			in(networkSays("net")).shows("ip='{site}.7'"),
		vary("interfaces[0].hostname", nil, "web").
			with(props{"interfaces": list{props{"network": "${net.name}", "addresses": list{"{site}.8"}}}}).
			in(networkSays("net")).shows("<hostname>web</hostname>"),

		vary("waitFor.agent", nil, true).inert(),
		vary("waitFor.cloudInit", nil, true).needing(freeGuests).on("back").in(virshSays("domid ID")).
			refused("cloud-init is not installed"),
		vary("waitFor.addressFamily", nil, "ipv6").inert(),
		vary("waitFor.timeout", nil, "1m").inert(),
		vary("shutdownTimeout", nil, "5s").inert(),
		vary("forceStop", nil, true).inert(),
		vary("restartPolicy", nil, "never").shows(`neverRestart="true"`),
		vary("restartGroup", nil, "web").inert(),
		vary("migration.mode", nil, "cold").inert(),
		vary("migration.maxDowntime", nil, "100ms").inert(),
		vary("migration.bandwidth", nil, "100MiB").inert(),
		vary("migration.tls", nil, true).inert(),
		vary("allowReplace", nil, true).inert(),
		namesItsHost(),
	},
})
