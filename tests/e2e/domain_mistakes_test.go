package e2e

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestDomainMistakesFailAtPreviewWithoutADaemon(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.SetConfig("libvirt-native:uri", "qemu+unix:///system?socket="+s.Dir+"/absent")
	s.Set("vm", "Domain", props{
		"memory": 2048, "type": "xen",
		"interfaces": list{props{"network": "default", "mac": "52:54:00:zz", "addresses": list{"10.0.0.300"}}},
	})
	failed := s.PreviewFails("use one of: kvm, qemu")
	for _, message := range []string{`"2048MiB"`, "interfaces[0].mac", "interfaces[0].addresses[0]"} {
		assert.Contains(t, failed.Text, message)
	}
}

func TestDomainsThatCannotBeMadeLeaveNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	subnet := s.Lab.Subnet(t)
	prefix := lab.UniqueName("doomed")
	s.Set("net", "Network", props{"mode": "isolated", "addresses": list{subnet.CIDR()}})
	s.Set("first", "Domain", props{"name": prefix[1:], "running": false})
	for name, inputs := range map[string]props{
		"outside":   {"interfaces": list{props{"network": "${net.name}", "addresses": list{"192.0.2.1"}}}},
		"nonetwork": {"interfaces": list{props{"network": "absent"}}},
		"novolume":  {"disks": list{props{"volumeId": "/absent.qcow2"}}},
		"nokernel":  {"kernel": "/absent", "interfaces": list{props{"network": "${net.name}", "addresses": list{subnet.Host(9)}}}},
	} {
		inputs["name"] = prefix + name
		s.Set(name, "Domain", inputs)
	}
	s.Set("twin", "Domain", props{"name": "${first.name}"})

	failed := s.UpFails("start domain", optup.ContinueOnError())
	for _, message := range []string{
		"interfaces[0].addresses: address 192.0.2.1 is outside network", `interfaces[0].network: there is no network "absent"`,
		`disks[0].volumeId: there is no volume "/absent.qcow2"`, "pulumi import libvirt-native:index:Domain",
	} {
		assert.Contains(t, failed.Text, message)
	}
	assert.NotContains(t, s.Lab.Virsh(t, "list", "--all", "--name"), prefix)
	assert.NotContains(t, s.Lab.Virsh(t, "net-dumpxml", s.ID("net")), subnet.Host(9)+"'")
	assert.Equal(t, "shut off", s.Power("first"))
}
