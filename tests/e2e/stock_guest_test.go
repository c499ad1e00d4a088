package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// These tests boot the stock guest as a distribution publishes it, without the agent.

const installAgent = "#cloud-config\nssh_genkeytypes: [ed25519]\npackages: [qemu-guest-agent]\n"

func TestStockGuestKeepsItsNetworkWhenItsDomainIsMadeAgain(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	s := harness.NewStack(t)
	s.ReserveGuests(2)
	s.DeclareSite()
	s.Patch("base", props{"source": s.Lab.DebianImageWithoutAgent})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}", "userData": installAgent})
	s.DeclareGuest("vm", props{
		"memory": "768MiB", "firmware": props{"type": "uefi"}, "cloudInit": "${seed.id}", "waitFor": props{"cloudInit": true},
	})
	s.Up()
	id, address := s.ID("vm"), s.Output("vm", "ipAddress")
	assert.Contains(t, s.Lab.Shell(t, id, "test -d /sys/firmware/efi && cat /etc/netplan/*"), s.Output("vm", "interfaces[0].mac"))
	assert.Equal(t, 1, s.Starts("vm"), "the agent was started without a reboot")

	s.Lab.Shell(t, id, "sync")
	s.Lab.Virsh(t, "destroy "+id+"; undefine --nvram "+id)
	s.Refresh()
	s.Up()

	assert.NotEqual(t, id, s.ID("vm"))
	assert.Equal(t, address, s.Output("vm", "ipAddress"))
	s.Lab.Exec(t, "ping", "-c1", "-w30", address)
}

// The guest has a group of the account's name, as Ubuntu has for admin. It loses bash and sudo, and has an sshd without PAM,
// as Alpine does.
const likeOtherDistributions = `#cloud-config
ssh_genkeytypes: [ed25519]
bootcmd:
  - rm /usr/bin/bash /usr/bin/sudo
  - mkdir /etc/doas.d
  - echo UsePAM no >/etc/ssh/sshd_config.d/no-pam.conf
`

func TestStockGuestGetsAnAccountThatCanLogIn(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	key, public := newKey(t)
	s.DeclareSite()
	s.Set("vm", "VirtualMachine", props{
		"image": s.Lab.DebianImageWithoutAgent, "pool": "${pool.name}", "network": "${net.name}", "memory": "512MiB",
		"user": "staff", "sshKeys": list{public}, "userData": likeOtherDistributions,
	})
	s.Up()

	command, _ := s.ComponentOutputs("vm")["sshCommand"].(string)
	said := logIn(t, s.Lab, command, key, "whoami; cat /etc/doas.d/*")
	assert.Equal(t, "staff\npermit nopass staff", said)
}

func TestStockGuestLetsTheREADMEProgramInOnASession(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	l := lab.StartSession(t)
	key, public := newKey(t)
	s := newREADMEStack(t, l, l.DebianImageWithoutAgent, public)
	s.ReserveGuests(1)

	s.Up()

	assert.Equal(t, "web\nroot", logIn(t, l, exportedSSH(s), key, "hostname; sudo -n whoami"))
}

func TestStockGuestIsAClusterNode(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	front, back := s.DeclareSite(), s.Lab.Subnet(t)
	oldKey, oldPublic := newKey(t)
	key, public := newKey(t)
	s.Set("back", "Network", props{"mode": "isolated", "addresses": list{back.CIDR()}})
	s.Set("vm", "VirtualMachine", props{
		"image": s.Lab.DebianImageWithoutAgent, "pool": "${pool.name}", "memory": "512MiB", "diskSize": "2GiB", "agent": true,
		"sshKeys": list{oldPublic}, "userData": "#cloud-config\nssh_genkeytypes: [ed25519]\nruncmd: [touch /srv/data/by-runcmd]\n",
		"interfaces": list{
			props{"network": "${net.name}", "addresses": list{front.Host(10)}}, props{"network": "${back.name}", "addresses": list{back.Host(10)}},
		},
		"dataDisks": list{props{"name": "data", "size": "256MiB", "mount": "/srv/data"}},
	})
	s.Up()
	const identity = "cat /proc/sys/kernel/random/boot_id /etc/ssh/ssh_host_ed25519_key.pub"
	before := logIn(t, s.Lab, "ssh cloud@"+front.Host(10), oldKey, identity)
	assert.Equal(t, before, logIn(t, s.Lab, "ssh cloud@"+back.Host(10), oldKey, identity))
	id := s.ID("vm")
	s.Lab.ShellSoon(t, id, "mountpoint /srv/data && ls /srv/data/by-runcmd && echo kept >/srv/data/file")

	s.Patch("vm", props{"sshKeys": list{public}, "diskSize": "3GiB", "dataDisks": list{
		props{"name": "data", "size": "1GiB", "mount": "/srv/data"}, props{"name": "logs", "size": "128MiB", "mount": "/srv/logs"},
	}})
	// The agent's service is restarted under the command, as by a package upgrade.
	s.Set("upgrade", "guest:Command", props{"domainId": "${vm.domainId}", "create": "systemctl restart qemu-guest-agent; echo survived"})
	assert.Empty(t, s.Up().WarningsWith("restart"))
	assert.Equal(t, "survived", s.Output("upgrade", "stdout"))
	assert.Equal(t, before, logIn(t, s.Lab, "ssh cloud@"+front.Host(10), key, identity))
	assertRefused := func() {
		t.Helper()
		_, err := tryLogIn(s.Lab, "ssh cloud@"+front.Host(10), oldKey, "true")
		require.ErrorContains(t, err, "Permission denied")
	}
	assertRefused()
	assert.Regexp(t, `^2\d{3}M\s+9\d\dM\s+1\d\dM$`, s.Lab.Shell(t, id, "df -BM --output=size / /srv/data /srv/logs | tail -n 3"))
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()

	s.Lab.Shell(t, id, "touch /on-the-old-root")
	s.Patch("vm", props{"image": s.Lab.DebianImage, "allowReplace": true})
	harness.AssertWarns(t, s.Up(), "restart required")
	assert.Equal(t, "kept", logIn(t, s.Lab, "ssh cloud@"+back.Host(10), key, "[ ! -e /on-the-old-root ] && cat /srv/data/file"))
	assertRefused()
	s.RequireNoDiff()
}

func TestStockGuestWithoutAnAgentGainsAnInterfaceAndAMount(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	back := s.Lab.Subnet(t)
	key, public := newKey(t)
	s.Set("back", "Network", props{"mode": "isolated", "addresses": list{back.CIDR()}})
	first := props{"name": "data", "size": "64MiB", "mount": "/srv/data"}
	s.Set("vm", "VirtualMachine", props{
		"image": s.Lab.DebianImageWithoutAgent, "pool": "${pool.name}", "network": "${net.name}", "memory": "512MiB",
		"sshKeys": list{public}, "userData": "#cloud-config\nssh_genkeytypes: [ed25519]\n", "dataDisks": list{first},
	})
	s.Up()
	login, _ := s.ComponentOutputs("vm")["sshCommand"].(string)
	const hostKey = "cat /etc/ssh/ssh_host_ed25519_key.pub"
	before := logIn(t, s.Lab, login, key, "cloud-init status --wait >/dev/null; mountpoint -q /srv/data && "+hostKey)

	s.Patch("vm", props{"network": nil, "interfaces": list{
		props{"network": "${net.name}"}, props{"network": "${back.name}", "addresses": list{back.Host(10)}},
	}})
	assert.Equal(t, map[string]string{"vm": "update"}, s.Up().Changes())
	assert.Equal(t, 1, s.Starts("vm"))

	s.Patch("vm", props{"dataDisks": list{first, props{"name": "logs", "size": "64MiB", "mount": "/srv/logs"}}})
	harness.AssertWarns(t, s.Up(), "restart required")
	assert.Equal(t, before, logIn(t, s.Lab, "ssh cloud@"+back.Host(10), key, "mountpoint -q /srv/data && mountpoint -q /srv/logs && "+hostKey))
}
