package speed

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file holds the rows of TestSpeed that go through the engine.

// twins are a stack, and one with the same program whose provider does nothing.
type twins struct {
	*harness.Stack
	idle *harness.Stack
}

// newTwins declares the site, with names, since the idle provider makes none up.
func newTwins(t *testing.T, host *lab.Lab) twins {
	t.Helper()
	s := twins{Stack: harness.NewStackOn(t, host), idle: harness.NewStackOn(t, host)}
	s.idle.ShareProgramWith(s.Stack)
	s.idle.UsePlugin("bin/idle")
	s.DeclareSite()
	for _, name := range []string{"pool", "base", "net"} {
		s.Patch(name, props{"name": lab.UniqueName(name)})
	}
	return s
}

// timeUp times an update of each stack, ours first, which must make that many changes. It leaves out the harness's event
// stream, which polls a file.
func (s twins) timeUp(ours, engine *samples, changes int) {
	s.T.Helper()
	up := func(timed *harness.Stack) {
		r, err := timed.Engine.Up(s.T.Context())
		require.NoError(s.T, err)
		require.Regexp(s.T, fmt.Sprintf(`\b%d (created|updated)`, changes), r.StdOut)
	}
	ours.time(func() { up(s.Stack) })
	engine.time(func() { up(s.idle) })
}

// virshScript is commands for one virsh process, which is the fastest way to use it.
type virshScript struct {
	t        *testing.T
	commands []string
}

func (v *virshScript) add(format string, args ...any) {
	v.commands = append(v.commands, fmt.Sprintf(format, args...))
}

func (v *virshScript) define(command string, document libvirtxml.Document) {
	text, err := document.Marshal()
	require.NoError(v.t, err)
	file := filepath.Join(v.t.TempDir(), "definition.xml")
	require.NoError(v.t, os.WriteFile(file, []byte(text), 0o600))
	v.add("%s %s", command, file)
}

func (v *virshScript) addOverlay(pool, name string, base *libvirtxml.StorageVolume) {
	v.add("vol-create-as %s %s %d --format qcow2 --backing-vol %s --backing-vol-format qcow2", pool, name, base.Capacity.Value, base.Key)
}

// run runs the commands. It learns only of a failure of the last one, so callers check the outcome.
func (v *virshScript) run(host *lab.Lab) { host.Virsh(v.t, strings.Join(v.commands, "; ")) }

func (b *bench) boot(t *testing.T) {
	var ours, virsh, engine samples
	for range repetitions {
		s := newTwins(t, lab.Require(t))
		s.DeclareGuest("vm", nil)
		s.timeUp(&ours, &engine, 6) // with the stack itself
		timeBootByVirsh(s.Stack, &virsh)
	}
	b.addRatio("Network, image, disk and VM, up to an address", ours, virsh, engine, 1.1)
}

// timeBootByVirsh destroys the stack, and makes the same objects from their definitions.
func timeBootByVirsh(s *harness.Stack, virsh *samples) {
	t, host := s.T, s.Lab
	pool, network, domain := host.Pool(t, s.ID("pool")), host.SavedNetwork(t, s.ID("net")), host.SavedDomain(t, s.ID("vm"))
	base, overlay := host.Volume(t, s.ID("base")), host.Volume(t, s.ID("vm-disk"))
	s.Destroy()

	script := virshScript{t: t}
	script.define("net-define", network)
	script.add("net-start %s", network.Name)
	script.define("pool-define", pool)
	script.add("pool-start %s --build", pool.Name)
	script.add("vol-create-as %s %s 0; vol-upload %[2]s %[3]s %[1]s", pool.Name, base.Name, host.GuestImage)
	script.addOverlay(pool.Name, overlay.Name, base)
	script.define("define", domain)
	script.add("start %s", domain.Name)
	virsh.time(func() {
		script.run(host)
		// Polling with virsh would take CPU from the guest, and see the lease late.
		require.Eventually(t, func() bool {
			leases, _ := os.ReadFile(leaseFile(host, network))
			return bytes.Contains(leases, []byte(domain.Devices.Interfaces[0].MAC.Address))
		}, time.Minute, 5*time.Millisecond)
		require.Contains(t, host.Virsh(t, "domifaddr", domain.Name), "ipv4")
	})
	host.Virsh(t, fmt.Sprintf("destroy %s; undefine %[1]s; net-destroy %s; net-undefine %[2]s; pool-destroy %s; pool-undefine %[3]s",
		domain.Name, network.Name, pool.Name))
}

func leaseFile(host *lab.Lab, network *libvirtxml.Network) string {
	return filepath.Join(host.Dir, "lib", "dnsmasq", network.Bridge.Name+".status")
}

func (b *bench) edit(t *testing.T) {
	s := newTwins(t, lab.Require(t))
	s.DeclareGuest("vm", props{"maxVcpus": 1 + repetitions, "restartPolicy": "never"})
	s.Up()
	s.idle.Up()
	boot := s.Page("vm")
	for _, edit := range []struct {
		what, resource string
		inputs         func(round int) props
	}{
		{what: "description", resource: "vm", inputs: func(round int) props { return props{"description": fmt.Sprint("round ", round)} }},
		{what: "a vCPU", resource: "vm", inputs: func(round int) props { return props{"vcpus": 2 + round} }},
		{what: "a larger disk", resource: "vm-disk", inputs: func(round int) props { return props{"size": fmt.Sprint(1+round, "GiB")} }},
	} {
		var ours, engine samples
		for round := range repetitions {
			s.Patch(edit.resource, edit.inputs(round))
			s.timeUp(&ours, &engine, 1)
			require.Empty(t, s.Value("vm", "pendingRestart"))
			require.Equal(t, boot, s.Page("vm"))
		}
		extra := ours.median() - engine.median()
		b.add(row{
			work: "Live edit: " + edit.what, runs: len(ours), median: ours.String(), baseline: "engine " + engine.String(),
			result: fmt.Sprintf("%+.2f s", extra), target: "at most +0.50 s", met: extra <= 0.5,
		})
	}
}
