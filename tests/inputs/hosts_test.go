package inputs

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

// namesItsHost gives an object a name for the hypervisor that it is on, which changes nothing. Moves are in tests/e2e.
func namesItsHost() inputCase { return vary("host", nil, "here").inert() }

// entryWith looks at one entry of the network "net", whose others change in the same update.
func entryWith(ip string) lookAt {
	return func(s *harness.Stack, _ apitype.ResourceV3) string {
		return s.Lab.Virsh(s.T, "net-dumpxml", s.ID("net"), "--xpath", fmt.Sprintf(`//host[substring(@ip, string-length(@ip) - 2) = %q]`, ip))
	}
}

// placementNote returns what the host has on record of a Placement.
func placementNote(s *harness.Stack, placement apitype.ResourceV3) string {
	return s.Lab.Exec(s.T, "sh", "-c", `grep -rh "$0" /etc/libvirt/secrets | sed 's/&quot;//g'`, string(placement.ID))
}

var _ = walkInputs("Placement", inputTable{
	look: placementNote,
	cases: []inputCase{
		vary("hosts", nil, list{"here"}).shows("hosts:[here]"),
		vary("memory", nil, "1MiB").shows("memoryBytes:1048576"),
		vary("vcpus", nil, 1).shows("vcpus:1"),
		vary("spreadGroup", nil, "web").shows("group:web"),
	},
})
