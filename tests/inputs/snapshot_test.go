package inputs

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

var _ = walkInputs("Snapshot", inputTable{
	site: func(s *harness.Stack) {
		for _, vm := range []string{"snapped", "snapped2", "reverted"} {
			s.Set(vm+"-disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
			s.Set(vm, "Domain", props{"running": false, "type": "qemu", "machine": "pc", "disks": list{props{"volumeId": "${" + vm + "-disk.id}"}}})
		}
	},
	base: props{"domainId": "${snapped.id}"},
	look: func(s *harness.Stack, snapshot apitype.ResourceV3) string {
		domain, name, _ := strings.Cut(string(snapshot.ID), "/")
		return s.Lab.Virsh(s.T, "snapshot-dumpxml", domain, name)
	},
	cases: []inputCase{
		vary("domainId", "${snapped.id}", "${snapped2.id}").replaces("<uuid>${snapped2.id}</uuid>"),
		vary("name", nil, "{name}").replaces("<name>{name}</name>"),
		vary("description", nil, "a < b").shows("<description>a &lt; b</description>"),
		vary("revert", nil, "now").with(props{"domainId": "${reverted.id}"}).in(writtenOrReverted).shows("reverted"),
	},
})

// writtenOrReverted writes to the disk at its first look, and afterwards says whether that is undone.
func writtenOrReverted(s *harness.Stack, snapshot apitype.ResourceV3) string {
	if snapshot.Inputs["revert"] == nil {
		s.Lab.Exec(s.T, "qemu-io", "-c", "write -P 7 0 512", s.ID("reverted-disk"))
	}
	if _, err := s.Lab.TryExec("qemu-io", "-c", "read -P 0 0 512", s.ID("reverted-disk")); err != nil {
		return "written"
	}
	return "reverted"
}
