package inputs

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

var _ = walkInputs("VolumeAttachment", inputTable{
	site: func(s *harness.Stack) {
		s.Set("other-vm", "Domain", props{"running": false, "type": "qemu", "machine": "pc"})
		s.Set("other-volume", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	},
	each: func(s *harness.Stack, name string) {
		s.Set(name+"-vm", "Domain", props{"running": false, "type": "qemu", "machine": "pc"})
		s.Set(name+"-volume", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	},
	base: props{"domainId": "${{case}-vm.id}", "volumeId": "${{case}-volume.id}"},
	look: func(s *harness.Stack, attachment apitype.ResourceV3) string {
		domain, _ := attachment.Inputs["domainId"].(string)
		return virshSays("dumpxml "+domain)(s, attachment)
	},
	cases: []inputCase{
		vary("domainId", "${{case}-vm.id}", "${other-vm.id}").
			in(func(s *harness.Stack, _ apitype.ResourceV3) string {
				return s.Lab.Virsh(s.T, "domblklist", s.ID("other-vm"))
			}).
			replaces("${{case}-volume.path}"),
		vary("volumeId", "${{case}-volume.id}", "${other-volume.id}").replaces("<source file='${other-volume.path}'/>"),
		vary("target", nil, "vdf").replaces("<target dev='vdf'"),
		vary("bus", nil, "scsi").replaces("bus='scsi'"),
		vary("readOnly", nil, true).replaces("<readonly/>"),
		vary("serial", nil, "abc").replaces("<serial>abc</serial>"),
	},
})
