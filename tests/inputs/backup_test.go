package inputs

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

// A backup takes another value only along with new triggers.
var newTriggers = props{"triggers": list{"again"}}

// The lab's libvirt gives every file that QEMU has had back to root, and QEMU never has the copy of the UEFI variables.
var withVariables = props{"domainId": "${uefi.id}"}

var _ = walkInputs("Backup", inputTable{
	site: func(s *harness.Stack) {
		for vm, size := range map[string]string{"saved": "1MiB", "saved2": "2MiB"} {
			s.Set(vm+"-a", "Volume", props{"pool": "${pool.name}", "size": size})
			s.Set(vm+"-b", "Volume", props{"pool": "${pool.name}", "size": "3MiB"})
			s.Set(vm, "Domain", harness.IdleVM(props{"disks": list{harness.Disk(vm + "-a"), harness.Disk(vm + "-b")}}))
		}
		s.Set("uefi-disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
		s.Set("uefi-variables", "Volume", props{"pool": "${pool.name}", "size": "1MiB", "format": "raw"})
		s.Set("uefi", "Domain", harness.IdleVM(props{
			"running": false, "firmware": props{"type": "uefi", "nvram": "${uefi-variables.path}"}, "disks": list{harness.Disk("uefi-disk")},
		}))
	},
	base: props{"domainId": "${saved.id}", "pool": "${pool.name}", "disks": list{"vda"}},
	// It finds the copies by name, wherever they have moved.
	look: func(s *harness.Stack, backup apitype.ResourceV3) (said string) {
		volumes, _ := backup.Outputs["volumes"].(map[string]any)
		ids := slices.Collect(maps.Values(volumes))
		if variables := backup.Outputs["nvramVolumeId"]; variables != "" {
			ids = append(ids, variables)
		}
		for _, id := range ids {
			file := s.Lab.Exec(s.T, "find", s.Output("pool", "path"), s.Output("pool2", "path"), "-name", path.Base(fmt.Sprint(id)))
			said += volumeTimes.ReplaceAllString(runOfSpace.ReplaceAllString(s.Lab.Virsh(s.T, "vol-dumpxml", file), " "), "")
		}
		return said
	},
	cases: []inputCase{
		vary("domainId", "${saved.id}", "${saved2.id}").and(newTriggers).replaces(">2097152</capacity>"),
		vary("pool", "${pool.name}", "${pool2.name}").shows("<path>${pool2.path}/"),
		vary("disks", list{"vda"}, list{"vdb"}).and(newTriggers).replaces(">3145728</capacity>"),
		vary("quiesce", nil, false).inert(),
		vary("triggers", nil, list{1}).and(props{"pool": "${pool2.name}"}).replaces("<path>${pool2.path}/"),
		vary("permissions.owner", nil, 107).with(withVariables).and(newTriggers).replaces("<owner>107</owner>"),
		vary("permissions.group", nil, 108).with(withVariables).and(newTriggers).replaces("<group>108</group>"),
		vary("permissions.mode", nil, "0640").and(newTriggers).replaces("<mode>0640</mode>"),
		namesItsHost(),
	},
})
