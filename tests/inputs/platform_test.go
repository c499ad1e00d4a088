package inputs

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

var withUEFI = props{"firmware.type": "uefi"}

var platformCases = []inputCase{
	vary("firmware.type", "bios", "uefi").shows("<os firmware='efi'>"),
	vary("firmware.secureBoot", nil, true).with(withUEFI).with(props{"machine": "q35"}).shows("enabled='yes' name='enrolled-keys'"),
	vary("firmware.loader", nil, "/srv/code.fd").with(withUEFI).shows("/srv/code.fd</loader>"),
	vary("firmware.nvramTemplate", nil, "/srv/vars.fd").with(withUEFI).with(props{"firmware.loader": harness.OVMFCode}).
		shows("template='/srv/vars.fd'"),
	vary("firmware.nvram", nil, "/srv/{name}.fd").with(withUEFI).shows("/srv/{name}.fd</nvram>"),
	vary("tpm.version", nil, "1.2").shows("version='1.2'"),
	vary("tpm.model", nil, "tpm-crb").shows("<tpm model='tpm-crb'>"),

	vary("cpu.features[0].name", "vmx", "svm").shows("<feature policy='require' name='svm'/>"),
	vary("cpu.features[0].policy", nil, "disable").with(props{"cpu.features[0].name": "vmx"}).shows("policy='disable'"),
	vary("cpu.hostCpus", nil, "3, 0-2, ^1").shows("cpuset='0,2-3'"),
	vary("cpu.pins[0].vcpu", 0, 1).with(props{"vcpus": 2, "cpu.pins[0].hostCpus": "0"}).shows("<vcpupin vcpu='1' cpuset='0'/>"),
	vary("cpu.pins[0].hostCpus", "0", "1,0").with(props{"cpu.pins[0].vcpu": 0}).shows("<vcpupin vcpu='0' cpuset='0-1'/>"),
	vary("cpu.emulatorCpus", nil, "1").shows("<emulatorpin cpuset='1'/>"),
	vary("hugePages.size", nil, "2M").shows("<page size='2048' unit='KiB'/>"),

	vary("bootOrder", nil, list{"network", "disk"}).with(withDisk).with(withNIC).shows("<model type='virtio'/> <boot order='1'/>"),
	vary("bootOrder", nil, list{"cdrom", "disk"}).with(withDisk).with(props{"disks[1].device": "cdrom"}).
		shows("<readonly/> <boot order='1'/>"),
	vary("qemuArgs", nil, list{"-no-reboot"}).shows("<qemu:arg value='-no-reboot'/>"),
	vary("ignition", nil, "/srv/{name}.ign").shows("<entry name='opt/com.coreos/config' file='/srv/{name}.ign'/>"),

	vary("smbios.manufacturer", nil, "A & B").shows("<entry name='manufacturer'>A &amp; B</entry>"),
	vary("smbios.product", nil, "box").shows("<entry name='product'>box</entry>"),
	vary("smbios.version", nil, "v2").shows("<entry name='version'>v2</entry>"),
	vary("smbios.serial", nil, "ds=nocloud").shows("<entry name='serial'>ds=nocloud</entry>"),
	vary("smbios.sku", nil, "s1").shows("<entry name='sku'>s1</entry>"),
	vary("smbios.family", nil, "web").shows("<entry name='family'>web</entry>"),
	vary("smbios.assetTag", nil, "t7").shows("<chassis> <entry name='asset'>t7</entry>"),
	vary("smbios.oemStrings", nil, list{"a=b", " c, d "}).shows("<oemStrings> <entry>a=b</entry>"),
}

var _ = walkInputs("IgnitionDisk", inputTable{
	base: props{"pool": "${pool.name}", "content": harness.EmptyIgnition},
	look: volumeContent,
	cases: []inputCase{
		vary("name", nil, "{name}").in(virshSays("vol-name ID")).replaces("{name}-"),
		vary("pool", "${pool.name}", "${pool2.name}").in(virshSays("vol-pool ID")).replaces("${pool2.name}"),
		vary("pool", "${pool.name}", "${pool.id}").inert(),
		vary("permissions.owner", nil, 107).in(virshSays("vol-dumpxml ID")).replaces("<owner>107</owner>"),
		vary("permissions.group", nil, "108").in(virshSays("vol-dumpxml ID")).replaces("<group>108</group>"),
		vary("permissions.mode", nil, "0640").in(virshSays("vol-dumpxml ID")).replaces("<mode>0640</mode>"),
		vary("content", harness.EmptyIgnition, "#!/bin/sh\necho hello").replaces("echo hello"),
		namesItsHost(),
	},
})

// Variables come first, so the Domain table is registered by now.
func init() {
	table := inputTables["Domain"]
	table.cases = append(table.cases, platformCases...)
	inputTables["Domain"] = table
}
