package speed

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file holds the rows of TestSpeed that call the plugin directly.

// notice times from the host's own record of an event to the plugin's answer.
func (b *bench) notice(t *testing.T) {
	host := lab.Require(t)
	p := startPlugin(t, host, host.URI)
	site := p.createSite(host)
	leases := leaseFile(host, host.SavedNetwork(t, site.net.id))
	var lease, shutdown samples
	for range repetitions {
		overlay := p.mustCreate("disk", "Volume", site.overlay())
		vm := p.mustCreate("vm", "Domain", site.guest(overlay, true))
		answered := time.Now()
		file, err := os.Stat(leases)
		require.NoError(t, err)
		lease = append(lease, answered.Sub(file.ModTime()).Seconds())

		require.NoError(t, p.update(vm, site.guest(overlay, false)))
		answered = time.Now()
		shutdown = append(shutdown, answered.Sub(shutDownAt(t, host, vm.output("name"))).Seconds())
	}
	for i, delays := range []samples{lease, shutdown} {
		worst := slices.Max(delays)
		b.add(row{
			work: "From a " + []string{"lease", "shutdown"}[i] + " to our answer", runs: len(delays), median: milliseconds(delays.median()),
			result: "worst " + milliseconds(worst), target: "at most 250 ms", met: worst <= 0.25,
		})
	}
}

func shutDownAt(t *testing.T, host *lab.Lab, domain string) time.Time {
	t.Helper()
	log := host.Exec(t, "cat", "/var/log/libvirt/qemu/"+domain+".log")
	match := regexp.MustCompile(`(?m)^(.+): shutting down, reason=shutdown`).FindStringSubmatch(log)
	require.NotNil(t, match, log)
	at, err := time.Parse("2006-01-02 15:04:05.000-0700", match[1])
	require.NoError(t, err)
	return at
}

// upload sends an image that has no zeros to skip. The two take turns, so that other load meets both.
func (b *bench) upload(t *testing.T) {
	const size = 2 << 30
	host := lab.Require(t)
	file, err := os.Create(filepath.Join(t.TempDir(), "image"))
	require.NoError(t, err)
	_, err = io.CopyN(file, rand.Reader, size)
	require.NoError(t, errors.Join(err, file.Sync(), file.Close()))
	p := startPlugin(t, host, host.URI)
	pool := p.mustCreate("pool", "Pool", props{"path": lab.PoolPath()}).output("name")

	var ours, virsh samples
	timeUpload := func(times *samples, upload func()) {
		prepareForCopy(t, host)
		times.time(upload)
		require.Regexp(t, fmt.Sprintf(`Physical: +%d bytes`, size), host.Virsh(t, "vol-info", "--bytes", "--physical", "image", pool))
		host.Virsh(t, "vol-delete", "image", pool)
	}
	for range manyRepetitions {
		timeUpload(&virsh, func() {
			host.Virsh(t, fmt.Sprintf("vol-create-as %s image 0; vol-upload image %s %[1]s", pool, file.Name()))
		})
		timeUpload(&ours, func() { p.mustCreate("image", "Volume", props{"pool": pool, "name": "image", "source": file.Name()}) })
	}
	t.Logf("seconds: %.2f, and for virsh %.2f", []float64(ours), []float64(virsh))
	b.addRatio("Upload a 2 GiB image", ours, virsh, nil, 1)
	peak := p.peakMiB()
	b.add(row{work: "The plugin's peak memory meanwhile", runs: 1, median: fmt.Sprint(peak, " MiB"), target: "under 100 MiB", met: peak < 100})
}

// phase is one operation on every overlay or every VM of a fleet. Its figures are for one of them.
type phase struct {
	name           string
	seconds, calls float64
}

// engineParallelism is the engine's default on two cores.
const engineParallelism = 8

// fleetRun takes stopped VMs through their life on a host of their own, with a delay added to every call.
type fleetRun struct {
	*directPlugin
	proxy  *lab.Proxy
	delay  time.Duration
	phases []phase
	// beside is the deletion of one overlay while all the VMs exist.
	beside phase
}

func runFleet(t *testing.T, count int, delay time.Duration) *fleetRun {
	t.Helper()
	host := lab.Start(t)
	r := &fleetRun{proxy: host.StartProxy(t), delay: delay}
	r.directPlugin = startPlugin(t, host, r.proxy.URI)
	site := r.createSite(host)
	r.endRun()
	overlays, vms := make([]*object, count), make([]*object, count)
	each := func(name string, work func(i int) error) {
		r.phases = append(r.phases, r.measure(host, name, count, work))
	}

	each("create an overlay", func(i int) (err error) {
		overlays[i], err = r.create(fmt.Sprint("disk", i), "Volume", site.overlay())
		return err
	})
	each("create a VM", func(i int) (err error) {
		vms[i], err = r.create(fmt.Sprint("vm", i), "Domain", site.guest(overlays[i], false))
		return err
	})
	each("read an overlay", func(i int) error { return r.read(overlays[i]) })
	each("read a VM", func(i int) error { return r.read(vms[i]) })

	r.directPlugin = startPlugin(t, host, r.proxy.URI)
	spare := r.mustCreate("spare", "Volume", site.overlay())
	r.endRun()
	r.beside = r.measure(host, "", 1, func(int) error { return r.delete(spare) })

	each("delete a VM", func(i int) error { return r.delete(vms[i]) })
	each("delete an overlay", func(i int) error { return r.delete(overlays[i]) })
	require.Empty(t, host.Virsh(t, "list", "--all", "--name"))
	require.NotContains(t, host.Virsh(t, "vol-list", site.pool.id), " disk")
	return r
}

// measure times one run of a new plugin, as the engine starts one for each command, from its first connection to its end.
func (r *fleetRun) measure(host *lab.Lab, name string, count int, work func(i int) error) phase {
	r.t.Helper()
	r.directPlugin = startPlugin(r.t, host, r.proxy.URI)
	r.proxy.Intercept(nil)
	if r.delay > 0 {
		r.proxy.Intercept(func(call lab.Call) { time.AfterFunc(r.delay, call.Forward) })
	}
	var group errgroup.Group
	group.SetLimit(engineParallelism)
	start := time.Now()
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	require.NoError(r.t, group.Wait())
	r.endRun()
	return phase{name: name, seconds: time.Since(start).Seconds() / float64(count), calls: float64(r.proxy.Intercept(nil)) / float64(count)}
}

func (p phase) String() string { return fmt.Sprintf("%.1f ms, %.1f calls", 1000*p.seconds, p.calls) }

func (b *bench) scale(t *testing.T) {
	const limit = 1.5
	few, many := runFleet(t, b.fleet, 0), runFleet(t, 10*b.fleet, 0)
	t.Logf("%d VMs: %v; %d VMs: %v", b.fleet, few.phases, 10*b.fleet, many.phases)
	compare := func(work, target string, few, many phase) {
		slower, chattier := many.seconds/few.seconds, many.calls/few.calls
		b.add(row{
			work: work, runs: 1, median: many.String(), baseline: fmt.Sprintf("at %d: %s", b.fleet, few),
			result: times(slower) + ", " + times(chattier), target: target, met: max(slower, chattier) <= limit,
		})
	}
	withOverlay := func(pair []phase) phase {
		return phase{seconds: pair[0].seconds + pair[1].seconds, calls: pair[0].calls + pair[1].calls}
	}
	for i, verb := range []string{"Create", "Read", "Delete"} {
		compare(fmt.Sprintf("%s %d VMs with overlays, per VM", verb, 10*b.fleet), "at most "+times(limit),
			withOverlay(few.phases[2*i:]), withOverlay(many.phases[2*i:]))
	}
	compare(fmt.Sprintf("Delete one volume beside %d VMs", 10*b.fleet), "", few.beside, many.beside)
}

func (b *bench) latency(t *testing.T) {
	r := runFleet(t, b.fleet, 30*time.Millisecond)
	for _, p := range r.phases {
		b.add(row{
			work: fmt.Sprintf("With 30 ms a call, %d times: %s", b.fleet, p.name), runs: 1,
			median: samples{p.seconds * float64(b.fleet)}.String(), result: fmt.Sprintf("%.1f calls each", p.calls),
		})
	}
	b.add(row{
		work: fmt.Sprintf("With 30 ms a call: delete one volume beside %d VMs", b.fleet), runs: 1,
		median: samples{r.beside.seconds}.String(), result: fmt.Sprintf("%.0f calls", r.beside.calls),
	})
}

// discover lists a host of hand-made VMs, each with an overlay.
func (b *bench) discover(t *testing.T) {
	host, vms := lab.Start(t), 2*b.fleet
	harness.FillByHand(t, host, vms)
	var ours samples
	for range repetitions {
		ours.time(func() { require.Greater(t, len(harness.Discover(t, host).Names(t)), 2*vms) })
	}
	b.add(row{
		work: fmt.Sprintf("Discover %d hand-made VMs", vms), runs: len(ours), median: ours.String(), target: "under 3 s", met: ours.median() < 3,
	})
}
