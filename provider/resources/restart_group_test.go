package resources

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADomainThatAnEarlierRunLeftUnreadyGoesFirst(t *testing.T) {
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	take := func(member groupMember) *restartTurn {
		turn, err := awaitTurn(t.Context(), "web", member)
		require.NoError(t, err)
		return turn
	}
	look := func(idleSince time.Time) string {
		turn, err := newTurn("web", groupMember{name: "b", restarts: true})
		require.NoError(t, err)
		defer turn.lock.Close()
		turn.idleSince = idleSince
		seen, err := turn.try(t.Context())
		require.NoError(t, err)
		return seen.State
	}
	failInAnEarlierRun := func() {
		turn := take(groupMember{name: "a", restarts: true})
		turn.end(errors.New("no lease"), true)
		_, err := awaitTurn(t.Context(), "web", groupMember{name: "b", restarts: true})
		require.ErrorContains(t, err, `domain "a" of group "web" failed`)
		require.NoError(t, os.Chtimes(turn.failureFile, time.Time{}, processStart.Add(-time.Hour)))
	}
	stillPatient, outOfPatience := time.Now().Add(time.Hour), time.Now().Add(-unreadyPatience)

	time.Sleep(time.Until(processStart.Add(time.Second))) // A file's time is coarser than the clock.
	failInAnEarlierRun()
	assert.Equal(t, turnTaken, look(stillPatient))
	take(groupMember{name: "a", unready: true}).end(nil, false)
	assert.Equal(t, turnOurs, look(stillPatient))

	failInAnEarlierRun()
	assert.Equal(t, turnOurs, look(outOfPatience))
	assert.Equal(t, turnOurs, look(stillPatient), "the group waits only once")
}
