package journal

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// testStack is a stack that no other test has, on the lab's daemon.
type testStack struct {
	t       *testing.T
	host    *host.Host
	urn     string
	lockDir string
}

func newTestStack(t *testing.T) testStack {
	t.Helper()
	h, err := host.New(transport.Config{URI: lab.Require(t).URI})
	require.NoError(t, err)
	s := testStack{t: t, host: h, urn: "urn:pulumi:" + lab.UniqueName("stack") + "::site::toy::a", lockDir: t.TempDir()}
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		left, err := s.nextRun().InStack(ctx, s.urn)
		assert.NoError(t, err)
		for _, entry := range left {
			assert.NoError(t, h.KnownSecret(entry.id).Undefine(ctx))
		}
		assert.NoError(t, h.Close())
	})
	return s
}

// nextRun is the journal as a new process on this machine sees it.
func (s testStack) nextRun() *Journal { return New(s.host, s.lockDir) }

// runElsewhere is the journal as a process on another machine sees it.
func (s testStack) runElsewhere() *Journal { return New(s.host, s.t.TempDir()) }

func (s testStack) begin() *Entry {
	entry := s.nextRun().Begin(s.urn)
	require.NoError(s.t, entry.Write(s.t.Context(), "work"))
	s.t.Cleanup(entry.Abandon)
	return entry
}

func (s testStack) entries(j *Journal) []*Found {
	entries, err := j.InStack(s.t.Context(), s.urn)
	require.NoError(s.t, err)
	return entries
}

func (s testStack) onlyEntry(j *Journal) *Found {
	entries := s.entries(j)
	require.Len(s.t, entries, 1)
	return entries[0]
}

// settle reports whether the entry's work was undone.
func (s testStack) settle(entry *Found) (undone bool) {
	assert.NoError(s.t, entry.Settle(s.t.Context(), nil, func(_ context.Context, note Note) error {
		undone = assert.JSONEq(s.t, `"work"`, string(note.Work))
		return nil
	}))
	return undone
}

func TestAnAbandonedEntryIsUndoneOnce(t *testing.T) {
	t.Parallel()
	s := newTestStack(t)
	s.begin().Abandon()
	entry := s.onlyEntry(s.nextRun())

	failed := entry.Settle(t.Context(), nil, func(context.Context, Note) error { return io.EOF })
	require.ErrorIs(t, failed, io.EOF)
	require.Len(t, s.entries(s.nextRun()), 1, "an undo that failed keeps its entry")

	var undos atomic.Int32
	var requests sync.WaitGroup
	for range 8 {
		requests.Go(func() {
			if s.settle(entry) {
				undos.Add(1)
			}
		})
	}
	requests.Wait()
	assert.EqualValues(t, 1, undos.Load())
	assert.Empty(t, s.entries(s.nextRun()))
	assert.NoFileExists(t, s.nextRun().lockFile(entry.id))
}

func TestTheWorkOfALiveOrFinishedWriterIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newTestStack(t)
	writing := s.begin()
	assert.False(t, s.settle(s.onlyEntry(s.nextRun())))

	seenBeforeTheEnd := s.onlyEntry(s.nextRun())
	require.NoError(t, writing.Erase(t.Context()))
	assert.False(t, s.settle(seenBeforeTheEnd))
}

func TestAWriterElsewhereIsJudgedByItsHeartbeatsAndNotByItsClock(t *testing.T) {
	t.Parallel()
	s := newTestStack(t)
	writing := s.begin()
	entry := s.onlyEntry(s.runElsewhere())
	// This is how the entry of a machine whose clock is a day behind looks. Only a new heartbeat may end the wait.
	entry.Started, entry.seenAt = entry.Started.Add(-24*time.Hour), time.Now().Add(time.Hour)
	assert.False(t, s.settle(entry))

	writing.Abandon()
	entry = s.onlyEntry(s.runElsewhere())
	entry.seenAt = time.Now().Add(-heartbeatTimeout)
	assert.True(t, s.settle(entry))
}

func TestALateHeartbeatDoesNotBringBackAnErasedEntry(t *testing.T) {
	t.Parallel()
	s := newTestStack(t)
	writing := s.begin()
	var heartbeats sync.WaitGroup
	for range 8 {
		heartbeats.Go(func() { writing.heartbeat(t.Context()) })
	}
	require.NoError(t, writing.Erase(t.Context()))
	heartbeats.Wait()
	writing.heartbeat(t.Context())
	assert.Empty(t, s.entries(s.nextRun()))
}

func TestOtherStacksAndLaterVersionsAreNotListed(t *testing.T) {
	t.Parallel()
	s, other := newTestStack(t), newTestStack(t)
	other.begin().Abandon()
	later := s.nextRun().Begin(s.urn)
	later.note.Version = finishedVersion + 1
	require.NoError(t, later.Write(t.Context(), "work"))
	assert.Empty(t, s.entries(s.nextRun()))
	assert.Len(t, other.entries(other.nextRun()), 1)
	require.NoError(t, later.Erase(t.Context()))
}
