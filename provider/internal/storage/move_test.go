package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

func TestAnInterruptedMoveKeepsTheFileThatMayBeNewer(t *testing.T) {
	for name, c := range map[string]struct {
		facts copyFacts
		want  verdict
	}{
		"still copying":        {facts: copyFacts{oldExists: true, copyExists: true}, want: keepOld},
		"the copy was deleted": {facts: copyFacts{switching: true, oldExists: true}, want: keepOld},
		"before the pivot":     {facts: copyFacts{switching: true, oldExists: true, copyExists: true, oldInUse: true}, want: keepOld},
		"after the pivot":      {facts: copyFacts{switching: true, oldExists: true, copyExists: true, copyInUse: true}, want: keepCopy},
		"only the instance has moved": {
			facts: copyFacts{switching: true, oldExists: true, copyExists: true, oldInUse: true, copyInUse: true}, want: keepCopy,
		},
		"the old file was deleted": {facts: copyFacts{switching: true, copyExists: true}, want: keepCopy},
		"the domain was deleted":   {facts: copyFacts{switching: true, oldExists: true, copyExists: true}, want: keepBoth},
	} {
		assert.Equal(t, c.want, c.facts.verdict(), name)
	}
}

func TestOnlyUsesThatCanSwitchAtOnceLetAVolumeMove(t *testing.T) {
	use := func(domain byte, view host.View, target string, writable bool) usage.Use {
		used := usage.Use{View: view, Disk: &usage.DiskUse{Target: target, Writable: writable}}
		used.Domain.UUID[0] = domain
		return used
	}
	saved, live := use(1, host.ViewSaved, "vda", true), use(1, host.ViewLive, "vda", true)
	for name, c := range map[string]struct {
		uses    []usage.Use
		live    bool
		refusal string
	}{
		"unused":          {},
		"a stopped VM":    {uses: []usage.Use{saved}},
		"a running VM":    {uses: []usage.Use{saved, live}, live: true},
		"several readers": {uses: []usage.Use{use(1, host.ViewSaved, "sda", false), use(2, host.ViewLive, "sdb", false)}, live: true},
		"a kernel":        {uses: []usage.Use{{Where: "kernel"}}, refusal: "not as a disk"},
		"a managed save":  {uses: []usage.Use{saved, use(1, host.ViewManagedSave, "vda", true)}, refusal: "start that VM"},
		"two writers":     {uses: []usage.Use{saved, use(2, host.ViewSaved, "vda", true)}, refusal: "take it out of one"},
		"another target":  {uses: []usage.Use{live, use(1, host.ViewSaved, "sda", true)}, refusal: "restart a VM"},
		"two running VMs": {uses: []usage.Use{use(1, host.ViewLive, "sda", false), use(2, host.ViewLive, "sda", false)}, refusal: "all but one"},
	} {
		found, err := liveUseToMove(c.uses)
		assert.Equal(t, c.live, found != nil, name)
		if c.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.refusal, name)
		}
	}
}

func TestOnlyNewTriggersReplaceABackup(t *testing.T) {
	old := BackupState{
		BackupArgs: spec.BackupArgs{DomainID: "db", Pool: "first"}, Copies: map[string]change.Stored{"/first/db": {PoolName: "first"}},
	}
	again := []field.Any{"1"}
	for name, c := range map[string]struct {
		next    spec.BackupArgs
		unknown field.Paths
		effect  change.Effect
		refused bool
	}{
		"another pool":        {next: spec.BackupArgs{DomainID: "db", Pool: "second"}, effect: change.Move},
		"triggers":            {next: spec.BackupArgs{DomainID: "web", Pool: "first", Triggers: again}, effect: change.Replace},
		"another domain":      {next: spec.BackupArgs{DomainID: "web", Pool: "first"}, refused: true},
		"other disks":         {next: spec.BackupArgs{DomainID: "db", Pool: "first", Disks: []spec.Token{"vdb"}}, refused: true},
		"an unknown domain":   {next: spec.BackupArgs{Pool: "first", UnknownAtCheck: true}, unknown: field.Paths{"domainId"}},
		"a deletion upstream": {next: spec.BackupArgs{Pool: "first"}, unknown: field.Paths{"domainId", "triggers"}},
	} {
		plan, refused := planBackup(old, c.next, c.unknown, false)
		assert.Equal(t, c.effect, plan.Effect(), name)
		assert.Equal(t, c.refused, len(refused) > 0, name)
	}
}
