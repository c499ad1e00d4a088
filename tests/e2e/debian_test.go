package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

// The agent is away for most of the boot, as if cloud-init installed it, and is back well before cloud-init ends.
const debianUserData = `#cloud-config
ssh_genkeytypes: [ed25519]
bootcmd:
  - systemctl mask --runtime --now qemu-guest-agent
runcmd:
  - systemctl unmask --runtime qemu-guest-agent
  - systemctl start qemu-guest-agent
  - sleep 10
  - echo done >/run/provisioned
ssh_authorized_keys:
  - `

// debianBootLimit allows for a busy machine. The boot takes 75 s of a core, and shares two cores with every other test.
const debianBootLimit = 25 * time.Minute

// debianGuest is stock Debian, running as the VirtualMachine "vm".
type debianGuest struct {
	*harness.Stack
	key     string          // the private key of the users debian and alice
	created *harness.Result // of the update that booted it
}

// TestDebianGuest has the suite's only boot of Debian, which costs as much as ten of the small guest. Whatever needs
// systemd or cloud-init is a step here. Each step leaves the guest running and the stack without a diff.
func TestDebianGuest(t *testing.T) {
	guest := declareDebian(t)
	// It boots while it waits for its turn among the parallel tests, which it would otherwise outlast.
	booted := make(chan *harness.Result, 1)
	go func() { booted <- guest.Run(guest.UpOperation()) }()
	t.Parallel()
	guest.created = <-booted
	if guest.created.Err != nil {
		t.Fatalf("%v\n%s", guest.created.Err, guest.describeBoot())
	}
	harness.RunStages(t, guest.Stack, guest, []harness.Stage[debianGuest]{
		{Name: "is ready only when cloud-init is done", Run: debianGuest.isProvisioned}, // first, while being early would show
		{Name: "takes its name and key from a seed", Run: debianGuest.takesItsSeed},
		{Name: "grows its disk without a restart", Run: debianGuest.growsItsDisk},
		{Name: "runs a balancer under systemd", Run: debianGuest.runsABalancer},
		{Name: "reports the failure of cloud-init", Run: debianGuest.reportsFailedScript},
	})
}

func declareDebian(t *testing.T) debianGuest {
	t.Helper()
	key, public := newKey(t)
	g := debianGuest{Stack: harness.NewStack(t), key: key}
	g.RunTimeout = debianBootLimit + 2*time.Minute
	// It reserves no place for its guest: other tests that waited for that place could take every turn before it.
	g.DeclareSite()
	g.Patch("base", props{"source": g.Lab.DebianImage})
	g.Set("vm", "VirtualMachine", props{
		"baseVolumeId": "${base.id}", "pool": "${pool.name}", "network": "${net.name}", "memory": "512MiB", "user": "alice",
		"sshKeys": list{public}, "userData": harness.Secret(debianUserData + public),
		"waitFor": props{"agent": true, "cloudInit": true, "timeout": debianBootLimit.String()},
	})
	return g
}

// describeBoot shows the guest's CPU time and its console, which tell a starved guest from a stuck one.
func (g debianGuest) describeBoot() string {
	name := g.Output("vm", "name")
	return g.Lab.Virsh(g.T, "dominfo", name) + "\n" + g.Lab.Exec(g.T, "tail", "-n", "60", "/var/log/libvirt/qemu/"+name+"-serial0.log")
}

func (g debianGuest) isProvisioned(t *testing.T) {
	assert.Equal(t, "done", g.Lab.Shell(t, g.ID("vm"), "cat /run/provisioned"))
	statuses := strings.Join(g.created.Statuses, "\n")
	assert.Contains(t, statuses, "the guest agent is not connected", "an agent that has not started is waited for")
	assert.Contains(t, statuses, "cloud-init is in its stage modules-final")
}

func (g debianGuest) takesItsSeed(t *testing.T) {
	assert.Equal(t, "vm", logIn(t, g.Lab, "ssh debian@"+g.Output("vm", "ipAddress"), g.key, "hostname"))
	command, _ := g.ComponentOutputs("vm")["sshCommand"].(string)
	assert.Equal(t, "alice\nroot", logIn(t, g.Lab, command, g.key, "whoami; sudo -n whoami"))
}

func (g debianGuest) growsItsDisk(t *testing.T) {
	g.Patch("vm", props{"diskSize": "3GiB"})
	assert.Equal(t, map[string]string{"vm-disk": "update"}, g.Up().Changes())
	g.GuestSays(t, "vm", "blockdev --getsize64 /dev/$(lsblk -ndo PKNAME $(findmnt -no SOURCE /))", strconv.Itoa(3<<30))
	assert.Equal(t, 1, g.Starts("vm"))
}

func (g debianGuest) reportsFailedScript(t *testing.T) {
	id := g.ID("vm")
	g.Lab.Shell(t, id, `cd /var/lib/cloud/instance && rm sem/config_scripts_user &&
		printf '#!/bin/sh\nexit 3\n' >scripts/runcmd && ! cloud-init modules --mode=final`)
	g.Patch("vm", props{"waitFor": props{"cloudInit": true}})
	failed := strings.Join(g.UpFails("remove waitFor.cloudInit").Errors, "\n")
	assert.Regexp(t, `cloud-init failed: .*scripts.user.*Runparts: 1 failures`, failed)
	assert.Equal(t, id, g.ID("vm"))
	assert.NotEmpty(t, g.Output("vm", "ipAddress"), "the address is needed to log in and look")

	g.Patch("vm", props{"waitFor": nil})
	g.Up()
	g.RequireNoDiff()
	assert.Equal(t, 1, g.Starts("vm"))
}

// runsABalancer checks the balancer's systemd service, with the guest's own sshd as the member.
func (g debianGuest) runsABalancer(t *testing.T) {
	g.Set("lb", "lb:LoadBalancer", props{"domainId": g.ID("vm")}, harness.DependsOn("vm"))
	g.Set("ssh", "lb:Pool", props{"loadBalancerId": "${lb.id}", "protocol": "tcp"})
	g.Set("listener", "lb:Listener", props{"loadBalancerId": "${lb.id}", "protocol": "tcp", "port": 2222, "defaultPoolId": "${ssh.id}"})
	g.Set("member", "lb:Member", props{"poolId": "${ssh.id}", "address": "127.0.0.1", "port": 22, "waitForHealthy": true})
	g.Up()
	assert.Contains(t, g.Lab.Exec(t, "bash", "-c", `head -1 <"/dev/tcp/$0/2222"`, g.Output("lb", "address")), "SSH-2.0")
	assert.Equal(t, "active\nenabled", g.Lab.Shell(t, g.ID("vm"), "systemctl is-active pulumi-lb; systemctl is-enabled pulumi-lb"))
	g.Remove("lb", "ssh", "listener", "member")
	g.Up()
	assert.Empty(t, g.Lab.Shell(t, g.ID("vm"), "find /etc /run/pulumi-lb -name 'pulumi-lb*' 2>/dev/null || true"))
}
