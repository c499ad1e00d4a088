package speed

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const migrationRounds = 7

// migrate moves a booted guest with 1 GiB of data between two labs. We and virsh take turns, and virsh brings it back each time.
func (b *bench) migrate(t *testing.T) {
	c := harness.NewCluster(t, 2)
	s := twins{Stack: c.Stack, idle: harness.NewStackOn(t, c.Lab)}
	s.idle.ShareProgramWith(s.Stack)
	s.idle.UsePlugin("bin/idle")
	for name := range c.Hosts {
		c.Patch("pool-"+name, props{"path": "/var/lib/libvirt/images/vms"}) // virsh needs the same path on both.
	}
	c.Set("disk", "Volume", harness.On("a", props{"size": "1GiB"}))
	c.Set("vm", "Domain", c.WithKernelArgs("", props{
		"host": "a", "type": "qemu", "memory": "256MiB", "running": false, "migration": props{"tls": false},
		"disks": list{harness.Disk("disk")}, "interfaces": list{props{"bridge": lab.LANBridge}},
	}))
	c.Up()
	vm, file := c.ID("vm"), c.Output("disk", "path")
	c.Lab.Exec(t, "qemu-io", "-c", "write -P 7 0 1G", file)
	c.Patch("vm", props{"running": true})
	c.Up()
	s.idle.Up()
	c.Lab.AwaitAgent(t, vm)
	c.Lab.Shell(t, vm, fmt.Sprintf("ip link set eth0 up; ip address add %s/24 dev eth0", lab.LANAddress(100)))

	var ours, virsh, engine, ourGaps, virshGaps samples
	for round := range migrationRounds {
		here, there := string(rune('a'+round%2)), string(rune('b'-round%2))
		for _, way := range [][2]string{{here, there}, {there, here}} {
			from, to := c.Hosts[way[0]], c.Hosts[way[1]]
			prepareForCopy(t, from)
			if !from.IsModern() { // As the provider does, since this QEMU could corrupt an emulated guest otherwise.
				from.Virsh(t, "migrate-setmaxdowntime", vm, "2000000")
			}
			virshGaps = append(virshGaps, longestPingGap(t, c.Hosts["a"], func() {
				virsh.time(func() {
					to.Virsh(t, "vol-create-as", "vms", c.Output("disk", "name"), "1GiB", "--format", "qcow2", "--allocation", "0")
					from.Virsh(t, "migrate", vm, to.URI, "tcp://"+lab.LANAddress(int(way[1][0]-'a'+1)),
						"--live", "--copy-storage-all", "--persistent", "--undefinesource", "--auto-converge")
					from.Virsh(t, "vol-delete", file)
				})
			}))
		}
		c.Send(there, "disk", "vm")
		prepareForCopy(t, c.Hosts[here])
		ourGaps = append(ourGaps, longestPingGap(t, c.Hosts["a"], func() { s.timeUp(&ours, &engine, 2) }))
		require.Equal(t, there, c.HostOf("vm"))
	}
	t.Logf("seconds for a migration: %.2f, and for virsh %.2f", []float64(ours), []float64(virsh))
	t.Logf("longest gaps: %.3f, and for virsh %.3f", []float64(ourGaps), []float64(virshGaps))
	b.addRatio("Move a running guest with 1 GiB of data to another host", ours, virsh, engine, 1.25)
	b.addRatio("The longest gap in its answers to pings", ourGaps, virshGaps, nil, 1.25)
}

var pingAnswer = regexp.MustCompile(`(?m)^\[([0-9.]+)] \d+ bytes from`)

// longestPingGap pings the guest every 5 ms during some work, and returns the most seconds between two answers.
func longestPingGap(t *testing.T, from *lab.Lab, work func()) (longest float64) {
	t.Helper()
	// A signal would not reach a process in the lab, so the shell ends ping when its input closes.
	ping := from.Command(t, "sh", "-c", `ping -Dn -i 0.005 "$0" & read -r _; kill $!; wait`, lab.LANAddress(100))
	var answers bytes.Buffer
	ping.Stdout, ping.Stderr = &answers, os.Stderr
	stop, err := ping.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, ping.Start())
	time.Sleep(300 * time.Millisecond)
	work()
	worked := time.Now()
	time.Sleep(time.Second)
	require.NoError(t, stop.Close())
	require.NoError(t, ping.Wait())
	var last float64
	for i, match := range pingAnswer.FindAllStringSubmatch(answers.String(), -1) {
		at, err := strconv.ParseFloat(match[1], 64)
		require.NoError(t, err)
		if i > 0 {
			longest = max(longest, at-last)
		}
		last = at
	}
	require.Greater(t, last, float64(worked.UnixMilli())/1000, "the guest no longer answers")
	return longest
}
