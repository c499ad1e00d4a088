package domain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestTheVerdictOfAnInterruptedMigration(t *testing.T) {
	absent, off := side{power: spec.ShutOff}, side{defined: true, power: spec.ShutOff}
	paused, running := side{defined: true, power: spec.Paused}, side{defined: true, power: spec.Running}
	for name, c := range map[string]struct {
		facts   migrationFacts
		want    outcome
		failure string
	}{
		"nothing has arrived":       {facts: migrationFacts{live: true, source: running, destination: absent}, want: abandoned},
		"sent, but never switched":  {facts: migrationFacts{live: true, source: paused, destination: absent}, want: abandoned},
		"switched, not confirmed":   {facts: migrationFacts{live: true, source: paused, destination: running}, want: arrived},
		"shut down since it came":   {facts: migrationFacts{live: true, source: absent, destination: off}, want: arrived},
		"defined by a cold move":    {facts: migrationFacts{source: off, destination: off}, want: arrived},
		"defined after the verdict": {facts: migrationFacts{recorded: abandoned, source: running, destination: off}, want: abandoned},
		"started on the source":     {facts: migrationFacts{source: running, destination: off}, failure: "both hosts"},
		"started there, and paused": {facts: migrationFacts{source: paused, destination: off}, failure: "both hosts"},
		"abandoned, but in use":     {facts: migrationFacts{recorded: abandoned, source: off, destination: running}, failure: "both hosts"},
		"undefined by hand":         {facts: migrationFacts{source: absent, destination: absent}, failure: "neither host"},
		"arrived, then undefined":   {facts: migrationFacts{recorded: arrived, source: off, destination: absent}, failure: "is gone from"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.facts.verdict()
			assert.Equal(t, c.want, got)
			if c.failure == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.failure)
			}
		})
	}
}
