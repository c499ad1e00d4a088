package journal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhenAWriterCountsAsDead(t *testing.T) {
	const long = heartbeatTimeout + time.Second
	for name, c := range map[string]struct {
		signs writerSigns
		want  string
	}{
		"it holds its lock":       {signs: writerSigns{byLock: writerAlive, noteExists: true, watchedFor: long}, want: writerAlive},
		"its lock is free":        {signs: writerSigns{byLock: writerDead, noteExists: true, newHeartbeat: true}, want: writerDead},
		"it finished and let go":  {signs: writerSigns{byLock: writerDead}, want: writerAlive},
		"elsewhere, and finished": {signs: writerSigns{byLock: writerUnknown, watchedFor: long}, want: writerAlive},
		"elsewhere, just seen":    {signs: writerSigns{byLock: writerUnknown, noteExists: true}, want: writerUnknown},
		"elsewhere, and silent":   {signs: writerSigns{byLock: writerUnknown, noteExists: true, watchedFor: long}, want: writerDead},
		"elsewhere, with heartbeat": {
			signs: writerSigns{byLock: writerUnknown, noteExists: true, newHeartbeat: true, watchedFor: long}, want: writerAlive,
		},
	} {
		assert.Equal(t, c.want, c.signs.state(), name)
	}
}
