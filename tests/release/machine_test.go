package release

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// storedMachineV1 was made by the plugin of commit 2680d3d, and is never renewed.
const storedMachineV1 = "../testdata/machine-v1.json"

// declareStoredMachine gives a VirtualMachine every input of the first release that goes with an image.
func declareStoredMachine(s *harness.Stack, image string) {
	s.Set("pool", "Pool", props{"path": "/var/lib/libvirt/images/machine"})
	s.Set("net", "Network", props{"addresses": list{"10.17.9.0/24"}})
	s.Set("web", "VirtualMachine", props{
		"image": image, "pool": "${pool.name}", "network": "${net.name}", "vcpus": 1, "memory": "256MiB", "diskSize": "1GiB",
		"allowReplace": true, "user": "admin", "sshKeys": list{fixtureKey}, "userData": harness.Secret("#cloud-config\npackages: [jq]\n"),
		"waitFor": props{"agent": true},
	})
}

func TestAVirtualMachineOfVersion1HasNoDiff(t *testing.T) {
	t.Parallel()
	s := newStackFrom(t, storedMachineV1)
	declareStoredMachine(s, fixtureImage)
	s.RequireNoDiff()

	// Its seed does not bring up a second interface.
	s.Patch("web", props{"network": nil, "interfaces": list{props{"network": "${net.name}"}}})
	s.RequireNoDiff()
	s.Patch("web", props{"interfaces": list{props{"network": "${net.name}"}, props{"network": "other"}}})
	previewed := s.Preview()
	assert.Equal(t, map[string]string{"web-seed": "replace", "web": "update"}, previewed.Changes())
	harness.AssertWarns(t, previewed, "the seed is made again", "restart required")
}

// TestStoreAMachine is TestStoreAStack for a VirtualMachine, whose file LIBVIRT_STORE_MACHINE names.
func TestStoreAMachine(t *testing.T) {
	t.Parallel()
	file := os.Getenv("LIBVIRT_STORE_MACHINE")
	if file == "" {
		t.Skip("stores a release's VirtualMachine: see CONTRIBUTING.md")
	}
	s := harness.NewStackOn(t, lab.Start(t))
	s.ReserveGuests(1)
	s.UsePlugin("bin/release-plugin")
	declareStoredMachine(s, s.Lab.GuestImage)
	s.Up()
	writeState(t, s, file)
}
