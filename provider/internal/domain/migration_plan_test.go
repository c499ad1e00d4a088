package domain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestWhatCannotMoveLiveIsARestart(t *testing.T) {
	for name, c := range map[string]struct {
		has, next spec.DomainArgs
		want      change.Effect
	}{
		"nothing in the way":           {want: change.Move},
		"a host device":                {has: spec.DomainArgs{HostDevices: []spec.DomainHostDevice{{}}}, want: change.Restart},
		"a shared folder":              {has: spec.DomainArgs{Filesystems: []spec.DomainFilesystem{{}}}, want: change.Restart},
		"a folder that is yet to come": {next: spec.DomainArgs{Filesystems: []spec.DomainFilesystem{{}}}, want: change.Move},
		"cold by choice":               {next: spec.DomainArgs{Migration: &spec.DomainMigration{Mode: spec.MigrateCold}}, want: change.Restart},
	} {
		t.Run(name, func(t *testing.T) {
			plan := updatePlan{state: DomainState{DomainArgs: c.has}, next: c.next}
			plan.changes = change.Between(spec.DomainArgs{HostName: "a"}, spec.DomainArgs{HostName: "b"}, nil)
			plan.planMove(nil)
			assert.Equal(t, c.want, plan.changes.Effect())
		})
	}
}
