package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestSessionRunsTheREADMEProgram(t *testing.T) {
	t.Parallel()
	l := lab.StartSession(t)
	_, public := newKey(t)
	s := newREADMEStack(t, l, l.GuestImage, public)
	s.ReserveGuests(1)

	harness.AssertWarns(t, s.Up(), `had no pool "default"`)

	assert.Equal(t, lab.SessionHome+"/.local/share/libvirt/images", l.Pool(t, "default").Target.Path)
	port := regexp.MustCompile(`^ssh -p (\d+) cloud@127\.0\.0\.1$`).FindStringSubmatch(exportedSSH(s))
	require.NotNil(t, port, exportedSSH(s))
	l.Shell(t, s.ID("web"), "httpd -p 22 -h /www") // The small guest has no SSH server.
	assert.Equal(t, l.BootID(t, s.ID("web")), l.Get(t, "http://127.0.0.1:"+port[1]+"/"))
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
	s.Destroy()
	assert.Empty(t, l.Virsh(t, "list --all; vol-list default; secret-list"))
}

func forwarding(ports ...int) props {
	var forwards list
	for _, port := range ports {
		forwards = append(forwards, props{"hostPort": port, "guestPort": 80})
	}
	return props{"interfaces": list{props{"user": props{"portForwards": forwards}}}}
}

func TestSessionForwardsPorts(t *testing.T) {
	t.Parallel()
	l := lab.StartSession(t)
	s := harness.NewStackOn(t, l)
	s.ReserveGuests(1)
	s.Set("net", "Network", props{"addresses": list{l.Subnet(t).CIDR()}})
	s.UpFails("a session daemon may not make a bridge")
	s.Remove("net")

	s.Set("disk", "Volume", props{"source": l.GuestImage})
	s.Set("vm", "Domain", props{"type": "qemu", "memory": "256MiB", "disks": list{harness.Disk("disk")}, "waitFor": props{"agent": true}})
	s.Patch("vm", forwarding(8080))
	s.Up()
	boot := l.BootID(t, s.ID("vm"))
	assert.Equal(t, boot, l.Get(t, "http://127.0.0.1:8080/"))
	assert.Regexp(t, `127\.0\.0\.1:8080`, l.Exec(t, "ss", "--listening", "--tcp", "--numeric"), "only the host can connect")

	s.Patch("vm", forwarding(8082, 8081))
	assert.Empty(t, s.Up().Warnings)
	for _, port := range []int{8081, 8082} {
		assert.Equal(t, boot, l.Get(t, fmt.Sprintf("http://127.0.0.1:%d/", port)), "the guest kept running")
	}
	_, err := l.TryGet("http://127.0.0.1:8080/")
	require.Error(t, err)
	assert.Empty(t, s.Refresh().Changes())

	s.Set("rival", "Domain", harness.IdleVM(forwarding(8081)))
	s.UpFails("choose another hostPort")
	s.Patch("rival", forwarding(8084))
	s.Up()
	s.Patch("vm", forwarding(8084))
	s.UpFails("choose another hostPort")
	assert.Equal(t, boot, l.Get(t, "http://127.0.0.1:8081/"), "the guest has its old interface back")
	s.Remove("rival")
	s.Patch("vm", forwarding(8081, 8082))
	s.Up()
	assert.Equal(t, boot, l.Get(t, "http://127.0.0.1:8081/"))

	l.Exec(t, "sh", "-c", "rm /usr/bin/passt*") // The lab's root is its own copy.
	s.Set("rival", "Domain", harness.IdleVM(forwarding(8083)))
	s.UpFails("apt install passt")
	s.Patch("rival", forwarding())
	s.Up()
	assert.NotNil(t, l.LiveDomain(t, s.ID("rival")).Devices.Interfaces[0].Source.User, "a way out needs no passt")
}

// A session daemon can have a network that leads to a bridge of the system's.
func TestSessionLeavesAVirtualMachineOnItsNetwork(t *testing.T) {
	t.Parallel()
	l := lab.StartSession(t)
	s := harness.NewStackOn(t, l)
	s.ReserveGuests(1)
	subnet := l.Subnet(t)
	l.Exec(t, "sh", "-ec", `ip link add br0 type bridge; ip address add $0/24 dev br0; ip link set br0 up
		dnsmasq --port=0 --interface=br0 --dhcp-range=$1,$1
		mkdir -p /etc/qemu; echo allow br0 >/etc/qemu/bridge.conf; chmod u+s /usr/lib/qemu/qemu-bridge-helper`, subnet.Host(1), subnet.Host(9))
	harness.DefineByHand(t, l, "net-", "default", `<network><name>default</name><forward mode='bridge'/><bridge name='br0'/></network>`)
	s.Set("vm", "VirtualMachine", props{"image": l.GuestImage, "memory": "256MiB", "network": "default"})
	s.Up()

	s.Patch("vm", props{"network": nil})

	assert.Empty(t, s.Up().Changes())
	assert.Equal(t, "ssh "+subnet.Host(9), s.ComponentOutputs("vm")["sshCommand"])
}
