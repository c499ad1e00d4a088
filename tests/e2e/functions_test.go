package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestFunctions(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	subnet := s.Lab.Subnet(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "40GiB"})
	s.Set("net", "Network", props{"mode": "open", "addresses": list{subnet.CIDR()}})
	s.Set("vm", "Domain", props{"running": false, "type": "qemu", "disks": list{harness.Disk("disk")}})
	s.Up()
	s.Lab.Virsh(t, "desc", s.ID("vm"), "--config", "set by hand")

	results, failures := map[string]props{}, map[string]error{}
	s.PreviewInvokes(func(invoke harness.Invoker) {
		for call, args := range map[string]props{
			"getHost":                 {},
			"getNodeDevices":          {},
			"getNodeDevices system":   {"capability": "System"},
			"getNodeDevices vendor":   {"vendorId": "FFFE"},
			"getNodeDevices misspelt": {"capability": "gpu"},
			"getDomain":               {"name": s.Output("vm", "name")},
			"getDomain missing":       {"name": "absent"},
			"getNetwork":              {"name": s.ID("net")},
			"getPool":                 {"name": s.Output("pool", "name")},
			"getVolume":               {"name": s.Output("disk", "name"), "pool": s.ID("pool")},
		} {
			results[call], failures[call] = invoke(strings.Fields(call)[0], args)
		}
	})
	require.ErrorContains(t, failures["getDomain missing"], `there is no domain "absent"`)
	require.ErrorContains(t, failures["getNodeDevices misspelt"], "usb_device")
	for _, call := range []string{"getHost", "getNodeDevices", "getNodeDevices vendor", "getDomain", "getNetwork", "getPool", "getVolume"} {
		require.NoError(t, failures[call], call)
	}

	host := results["getHost"]
	assert.Regexp(t, fmt.Sprintf(`CPU\(s\): +%v\n`, host["cpus"]), s.Lab.Virsh(t, "nodeinfo"))
	memory, _ := host["memoryBytes"].(float64)
	assert.Contains(t, s.Lab.Virsh(t, "nodeinfo"), " "+strconv.Itoa(int(memory)>>10)+" KiB")
	assert.Contains(t, s.Lab.Virsh(t, "version"), fmt.Sprint("QEMU ", host["hypervisorVersion"]))
	assert.Regexp(t, `arch:x86_64 machines:\[[^]]* q35`, fmt.Sprint(host["guests"]))

	assert.Contains(t, deviceNames(results["getNodeDevices"]), "computer")
	assert.Equal(t, strings.Fields(s.Lab.Virsh(t, "nodedev-list", "--cap", "system")), deviceNames(results["getNodeDevices system"]))
	assert.Empty(t, deviceNames(results["getNodeDevices vendor"]))
	assert.Subset(t, results["getDomain"], props{"id": s.ID("vm"), "description": "set by hand", "state": "shutoff"})
	assert.Subset(t, results["getNetwork"], props{"id": s.ID("net"), "gateways": list{subnet.Host(1)}})
	assert.Subset(t, results["getPool"], props{"id": s.ID("pool"), "path": s.Lab.Pool(t, s.ID("pool")).Target.Path})
	assert.Subset(t, results["getVolume"], props{"id": s.ID("disk"), "sizeBytes": float64(40 << 30)})
}

func deviceNames(result props) (names []string) {
	devices, _ := result["devices"].(list)
	for _, device := range devices {
		names = append(names, fmt.Sprint(device.(props)["name"]))
	}
	return names
}

func TestVirtualMachineMistakesFailAtPreview(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	const privateKey = "-----BEGIN OPENSSH PRIVATE KEY-----\nconfidential"
	for message, inputs := range map[string]props{
		"image: is missing":                {},
		"baseVolumeId: cannot be combined": {"image": "a.qcow2", "baseVolumeId": "/b"},
		"sshPort: is for user-mode":        {"image": "a.qcow2", "network": "lan", "sshPort": 2222},
		"permissions.mode: ":               {"image": "a.qcow2", "permissions": props{"mode": 0o644}},
		"diskSize: ":                       {"image": "a.qcow2", "diskSize": "20"},
		"sshKeys[0]: is not one public":    {"image": "a.qcow2", "sshKeys": list{privateKey}},
	} {
		s.Set("vm", "VirtualMachine", inputs)
		assert.NotContains(t, s.PreviewFails(message).Text, "confidential")
	}
}

func TestVirtualMachinePassesOnItsProviderSecretsAndUnknowns(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	const user, key = "hidden-user", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	s.Set("host", "Provider", props{"uri": s.Lab.URI})
	s.Set("vm", "VirtualMachine", props{
		"baseVolumeId": "${base.id}", "pool": "${pool.id}", "network": "${net.id}", "memory": "256MiB",
		"user": harness.Secret(user), "sshKeys": list{key + " ${pool.id}"},
	}, harness.WithProvider("host"))
	previewed := s.Preview()
	assert.Equal(t, "create", previewed.Ops["vm-seed"])
	created := s.Up()

	for _, child := range []string{"vm-disk", "vm-seed", "vm"} {
		assert.Contains(t, s.Resource(child).Provider, s.URN("host"), child)
	}
	assert.NotContains(t, s.StateFile()+previewed.Text+created.Text, user)
	s.RequireNoDiff()
}
