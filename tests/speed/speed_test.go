package speed

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
)

// repetitions is how often a row runs, unless it is a long one. One that is noisy runs manyRepetitions times.
const repetitions, manyRepetitions = 3, 5

// TestSpeed is `make bench`. It is no Benchmark because the harness takes a *testing.T. It fails if the work does,
// and never for a missed target. LIBVIRT_BENCH holds the number of VMs in a fleet.
func TestSpeed(t *testing.T) {
	if os.Getenv("LIBVIRT_BENCH") == "" {
		t.Skip("run `make bench`")
	}
	fleet, err := strconv.Atoi(os.Getenv("LIBVIRT_BENCH"))
	require.NoError(t, err, "VMS must be a number")
	require.Positive(t, fleet, "VMS")
	b := &bench{fleet: fleet}
	t.Run("boot", b.boot)
	t.Run("notice", b.notice)
	t.Run("edit", b.edit)
	t.Run("fleet", b.fleetLifecycle)
	t.Run("discover", b.discover)
	t.Run("upload", b.upload)
	t.Run("copy", b.moveAndBackUp)
	t.Run("migrate", b.migrate)
	t.Run("scale", b.scale)
	t.Run("latency", b.latency)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err = fmt.Fprintf(table, "\nWork\tRuns\tMedian\tBaseline\tResult\tTarget\tMet\n%s\n", strings.Join(b.rows, ""))
	require.NoError(t, err)
	require.NoError(t, table.Flush())
}

// bench collects the rows of the table.
type bench struct {
	fleet int
	rows  []string
}

type row struct {
	work                             string
	runs                             int
	median, baseline, result, target string
	met                              bool
}

func (b *bench) add(r row) {
	met := map[bool]string{true: "yes", false: "NO"}[r.met]
	if r.target == "" {
		met = ""
	}
	b.rows = append(b.rows, strings.Join([]string{r.work, strconv.Itoa(r.runs), r.median, r.baseline, r.result, r.target, met}, "\t")+"\n")
}

// addRatio adds a row that compares ours with the sum of the baselines, either of which may be empty. A limit of 0 is none.
func (b *bench) addRatio(work string, ours, virsh, engine samples, limit float64) {
	var parts []string
	if len(virsh) > 0 {
		parts = append(parts, "virsh "+virsh.String())
	}
	if len(engine) > 0 {
		parts = append(parts, "engine "+engine.String())
	}
	ratio := ours.median() / (virsh.median() + engine.median())
	r := row{work: work, runs: len(ours), median: ours.String(), baseline: strings.Join(parts, " + "), result: times(ratio)}
	if limit > 0 {
		r.target, r.met = "at most "+times(limit), ratio <= limit
	}
	b.add(r)
}

func times(ratio float64) string { return fmt.Sprintf("%.2f x", ratio) }

// samples are in seconds.
type samples []float64

func (s *samples) time(work func()) {
	start := time.Now()
	work()
	*s = append(*s, time.Since(start).Seconds())
}

func (s samples) median() float64 {
	if len(s) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) String() string { return fmt.Sprintf("%.2f s", s.median()) }

func milliseconds(seconds float64) string { return fmt.Sprintf("%.0f ms", 1000*seconds) }
