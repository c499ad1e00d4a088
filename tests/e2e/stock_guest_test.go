package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
