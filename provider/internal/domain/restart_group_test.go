package domain

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

const groupURN = "urn:pulumi:prod::shop::libvirt-native:index:Domain::a"

func webGroup(t *testing.T) groupFiles {
	t.Helper()
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	return filesOfGroup(infer.Origin{URN: groupURN, Engine: "127.0.0.1:1"}, "/shop", "web")
}

func TestADomainThatAnEarlierRunLeftUnreadyGoesFirst(t *testing.T) {
	files := webGroup(t)
	look := func(idleSince time.Time) string {
		turn := newTurn(files, groupMember{name: "b", restarts: true}, nil)
		defer turn.lock.Close()
		turn.idleSince = idleSince
		seen, err := turn.try(t.Context())
		require.NoError(t, err)
		return seen.State
	}
	failInAnEarlierRun := func() {
		runEnds := make(chan struct{})
		turn := newTurn(files, groupMember{name: "a", restarts: true}, runEnds)
		require.NoError(t, turn.await(t.Context(), "web"))
		turn.end(errors.New("no lease"), true)
		next := newTurn(files, groupMember{name: "b", restarts: true}, runEnds)
		require.ErrorContains(t, next.await(t.Context(), "web"), `domain "a" of group "web" failed`)
		close(runEnds)
		require.EventuallyWithT(t, func(t *assert.CollectT) { assert.NoFileExists(t, files.failureLock) }, time.Minute, time.Millisecond)
	}
	stillPatient, outOfPatience := time.Now().Add(time.Hour), time.Now().Add(-unreadyTimeout)

	failInAnEarlierRun()
	assert.Equal(t, turnTaken, look(stillPatient))
	unready := newTurn(files, groupMember{name: "a", unready: true}, nil)
	require.NoError(t, unready.await(t.Context(), "web"))
	unready.end(nil, false)
	assert.Equal(t, turnOurs, look(stillPatient))

	failInAnEarlierRun()
	assert.Equal(t, turnOurs, look(outOfPatience))
	assert.Equal(t, turnOurs, look(stillPatient), "the group waits only once")
}

func TestTheFailureOfAKilledRunStopsNoRoll(t *testing.T) {
	files := webGroup(t)
	require.NoError(t, os.MkdirAll(filepath.Dir(files.failureFile), 0o700))
	require.NoError(t, os.WriteFile(files.failureFile, []byte("a"), 0o600))
	require.NoError(t, os.WriteFile(files.failureLock, nil, 0o600))
	turn := newTurn(files, groupMember{name: "b", restarts: true}, nil)
	require.NoError(t, turn.await(t.Context(), "web"))
	turn.end(nil, false)
}

func TestWhoSharesARestartGroup(t *testing.T) {
	files := webGroup(t)
	for name, c := range map[string]struct {
		urn, engine, dir string
		turns, failures  bool
	}{
		"another domain":    {urn: strings.Replace(groupURN, "::a", "::b", 1), turns: true, failures: true},
		"another run":       {engine: "127.0.0.1:2", turns: true},
		"another stack":     {urn: strings.Replace(groupURN, "prod", "dev", 1)},
		"another project":   {urn: strings.Replace(groupURN, "shop", "blog", 1)},
		"another directory": {dir: "/blog"},
	} {
		origin := infer.Origin{URN: cmp.Or(c.urn, groupURN), Engine: cmp.Or(c.engine, "127.0.0.1:1")}
		other := filesOfGroup(origin, cmp.Or(c.dir, "/shop"), "web")
		assert.Equal(t, c.turns, other.lockFile == files.lockFile, name)
		assert.Equal(t, c.turns, other.unreadyFile == files.unreadyFile, name)
		assert.Equal(t, c.failures, other.failureLock == files.failureLock, name)
	}
}
