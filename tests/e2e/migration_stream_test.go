package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// The provider reaches both daemons throughout. Only the link between the two QEMUs goes.
func TestAGuestMovesLiveOnceACutLinkIsBack(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	v := newMarkedVM(harness.NewCluster(t, 2), nil, props{"running": false, "migration": props{"bandwidth": "2MiB"}})
	a, b, id := v.Hosts["a"], v.Hosts["b"], v.ID("vm")
	a.Exec(t, "qemu-io", "-c", "write -P 7 2M 60M", v.Output("disk", "path"))
	v.Patch("vm", props{"running": true})
	v.Up()

	v.Send("b", "disk", "vm")
	ended := make(chan *harness.Result)
	go func() { ended <- v.Run(v.UpOperation()) }()
	lab.Eventually(t, func() (string, error) {
		job, err := a.TryVirsh("domjobinfo", id)
		if err == nil && !strings.Contains(job, "File processed") {
			err = fmt.Errorf("no disk is being sent: %s", job)
		}
		return job, err
	})
	b.Exec(t, "ip", "link", "set", "cable1", "down")
	require.Error(t, (<-ended).Err)
	assert.Equal(t, "running", a.Virsh(t, "domstate", id))
	assert.NotContains(t, b.Virsh(t, "list", "--state-running", "--uuid"), id)

	b.Exec(t, "ip", "link", "set", "cable1", "up")
	v.Patch("vm", props{"migration": nil})
	v.Up()
	v.requireOn("b", "running")
	assert.Equal(t, "running (migrated)", b.Virsh(t, "domstate", "--reason", id))
	v.RequireVacated("a")
	v.DestroyAndRequireEmpty()
}

func TestAGuestMovesLiveThoughItDirtiesMemoryFasterThanTheLink(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	c := harness.NewCluster(t, 2)
	c.ReserveGuests(1)
	c.Set("vm", "Domain", c.WithKernelArgs("", props{
		"host": "a", "type": "qemu", "memory": "256MiB", "waitFor": props{"agent": true}, "migration": props{"bandwidth": "20MiB"},
	}))
	c.Up()
	id := c.ID("vm")
	bootID := c.Lab.BootID(t, id)
	c.Lab.Shell(t, id, "dd if=/dev/urandom of=/tmp/noise bs=1M count=20; "+
		"while :; do dd if=/tmp/noise of=/tmp/copy bs=1M conv=notrunc; done </dev/null >/dev/null 2>&1 &")
	c.Send("b", "vm")
	assert.Contains(t, c.Up().Text, "the guest is throttled by")
	require.Equal(t, "b", c.HostOf("vm"))
	assert.Equal(t, bootID, c.Lab.BootID(t, id))
}

// Two VMs move between two separate pairs of hosts, so only their group keeps them apart.
func TestAGuestMovesLiveOnlyAfterTheOthersOfItsRestartGroup(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	c := harness.NewCluster(t, 4)
	for name, host := range map[string]string{"one": "a", "two": "c"} {
		c.Set(name+"-disk", "Volume", harness.On(host, props{"source": harness.NewDiskImages(t).Qcow2}))
		c.Set(name, "Domain", harness.IdleVM(props{
			"host": host, "restartGroup": "web", "migration": props{"bandwidth": "1MiB"}, "disks": list{harness.Disk(name + "-disk")},
		}))
	}
	c.Up()
	c.Send("b", "one", "one-disk")
	c.Send("d", "two", "two-disk")
	c.Up()
	// QEMU's log has a line, which begins with the time, for its start on the destination and for its end on the source.
	loggedAt := func(host, name, event string) string {
		line := c.Hosts[host].Exec(t, "grep", event, "/var/log/libvirt/qemu/"+c.Output(name, "name")+".log")
		return line[:len("2006-01-02 15:04:05.000")]
	}
	lastBegin := max(loggedAt("b", "one", ": starting up"), loggedAt("d", "two", ": starting up"))
	firstEnd := min(loggedAt("a", "one", "reason=migrated"), loggedAt("c", "two", "reason=migrated"))
	assert.Less(t, firstEnd, lastBegin)
}
