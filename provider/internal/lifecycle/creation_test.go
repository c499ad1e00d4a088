package lifecycle

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// testStack is a stack that no other test has. Its journal is on the lab's daemon, behind a proxy.
type testStack struct {
	t     *testing.T
	proxy *lab.Proxy
	name  string
	dir   string
}

func newTestStack(t *testing.T) testStack {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	return testStack{t: t, proxy: lab.Require(t).StartProxy(t), name: lab.UniqueName("stack"), dir: t.TempDir()}
}

func (s testStack) urn(resource string) string {
	return "urn:pulumi:" + s.name + "::site::toy::" + resource
}

func (s testStack) path(file string) string { return filepath.Join(s.dir, file) }

// nextRun is the host as a new plugin process sees it.
func (s testStack) nextRun() leftovers {
	hosts, err := fleet.New(transport.Config{URI: s.proxy.URI}, fleet.Defaults{})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, hosts.Close()) })
	return leftovers{host: hosts.Default(), registry: Registry{&fileWork{}}}
}

// create runs a creation that makes a file, and then ends as finish says.
func (s testStack) create(run leftovers, resource, file string, finish func(*Creation) error) error {
	return RunCreation(s.t.Context(), run.host, run.registry, s.urn(resource), func(creation *Creation) error {
		require.NoError(s.t, creation.RecordIntent(s.t.Context(), &fileWork{Path: s.path(file)}))
		require.NoError(s.t, os.WriteFile(s.path(file), nil, 0o600))
		return finish(creation)
	})
}

// interrupt leaves a file and its entry, as a plugin that is killed does.
func (s testStack) interrupt(resource, file string) {
	require.PanicsWithValue(s.t, "killed", func() {
		_ = s.create(s.nextRun(), resource, file, func(*Creation) error { panic("killed") })
	})
}

// assertLeft checks which files exist, and how many entries the journal has.
func (s testStack) assertLeft(entries int, files ...string) {
	s.t.Helper()
	found, err := fs.Glob(os.DirFS(s.dir), "*")
	require.NoError(s.t, err)
	assert.Equal(s.t, files, found)
	listed, err := s.nextRun().host.Journal.InStack(s.t.Context(), s.urn(""))
	require.NoError(s.t, err)
	assert.Len(s.t, listed, entries)
}

func TestHowACreationEnds(t *testing.T) {
	lost := &host.ConnectionError{Err: io.EOF}
	for name, c := range map[string]struct {
		result  error
		cancels bool
		files   []string
		entries int
	}{
		"success":                 {files: []string{"a"}},
		"a partial failure":       {result: infer.Partial(io.EOF), files: []string{"a"}},
		"a failure":               {result: io.EOF},
		"another owner's object":  {result: io.EOF, cancels: true, files: []string{"a"}},
		"a call that was cut off": {result: lost, entries: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestStack(t)
			err := s.create(s.nextRun(), "a", "a", func(creation *Creation) error {
				if c.cancels {
					creation.CancelIntent()
				}
				return c.result
			})
			assert.Equal(t, c.result, err)
			s.assertLeft(c.entries, c.files...)
			require.NoError(t, s.nextRun().undoInStack(t.Context(), s.urn("")))
			s.assertLeft(0, c.files...)
		})
	}
}

func TestACreationUndoesOnlyItsOwnResourcesLeftovers(t *testing.T) {
	s := newTestStack(t)
	s.interrupt("a", "old-a")
	s.interrupt("b", "old-b")
	require.NoError(t, s.create(s.nextRun(), "a", "new-a", func(*Creation) error { return nil }))
	s.assertLeft(1, "new-a", "old-b")
	require.NoError(t, s.nextRun().undoInStack(t.Context(), s.urn("c")))
	s.assertLeft(0, "new-a")
}

func TestWorkThatCannotBeUndoneOrReadKeepsItsEntry(t *testing.T) {
	s := newTestStack(t)
	s.interrupt("a", "a")
	olderRelease := s.nextRun()
	olderRelease.registry = nil
	require.NoError(t, olderRelease.undoInStack(t.Context(), s.urn("b")))
	s.assertLeft(1, "a")

	require.NoError(t, errors.Join(os.Remove(s.path("a")), os.MkdirAll(s.path("a/full"), 0o700)))
	require.NoError(t, s.nextRun().undoInStack(t.Context(), s.urn("b")), "it must not fail another resource")
	s.assertLeft(1, "a")

	require.NoError(t, os.Remove(s.path("a/full")))
	require.NoError(t, s.nextRun().undoInStack(t.Context(), s.urn("b")))
	s.assertLeft(0)
}

func TestWhatACreationDoesAboutAnEarlierOne(t *testing.T) {
	for name, c := range map[string]struct {
		finished, own, repeats bool
		want                   recovery
	}{
		"the same, unfinished":             {own: true, repeats: true, want: resume},
		"the same, finished":               {finished: true, own: true, repeats: true, want: resume},
		"other inputs, unfinished":         {own: true, want: undo},
		"other inputs, finished":           {finished: true, own: true, want: report},
		"a namesake stack's, unfinished":   {want: undo},
		"a namesake stack's, and finished": {finished: true, want: leave},
	} {
		assert.Equal(t, c.want, recoveryOf(c.finished, c.own, c.repeats), name)
	}
}

// finish runs a creation to its end, in a run whose engine is killed before it ends.
func (s testStack) finish(resource, file string, beforeEnd func()) error {
	run := s.nextRun()
	run.host.Journal.BeginRun(infer.Run{ProviderID: "one", ReportsEnd: true})
	creation := beginCreation(run.host, s.urn(resource))
	require.NoError(s.t, creation.RecordIntent(s.t.Context(), &fileWork{Path: s.path(file)}))
	require.NoError(s.t, os.WriteFile(s.path(file), nil, 0o600))
	beforeEnd()
	return creation.end(s.t.Context(), nil, creation.entry.Finish)
}

func TestADeletionSparesWhatTheEngineMayHaveRecorded(t *testing.T) {
	s := newTestStack(t)
	require.NoError(t, s.finish("a", "finished", func() {}))
	s.interrupt("b", "unfinished")

	run := s.nextRun()
	require.NoError(t, run.undoInStack(t.Context(), s.urn("c")))
	s.assertLeft(1, "finished")
	require.NoError(t, run.keep(t.Context(), s.urn("renamed"), s.path("finished")))
	s.assertLeft(0, "finished")
}

func TestAnObjectWhoseEntryAllowsAnUndoIsNotRecorded(t *testing.T) {
	s := newTestStack(t)
	err := s.finish("a", "a", func() { s.proxy.Cut(time.Hour) })
	require.ErrorContains(t, err, "mark the resource as finished")
	assert.False(t, infer.IsPartial(err))

	s.proxy.Intercept(nil)
	s.assertLeft(1, "a")
	require.NoError(t, s.nextRun().undoInStack(t.Context(), s.urn("b")))
	s.assertLeft(0)
}
