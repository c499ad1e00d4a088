package domain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func TestWhatAReplacementMayDelete(t *testing.T) {
	in := func(current string) domainData {
		return domainData{placements: []virtxml.Placement{{Displacement: virtxml.Displacement{Declared: "/a", Current: current}}}}
	}
	for name, c := range map[string]struct {
		has     domainData
		disk    spec.DomainDisk
		allowed bool
		refusal string
	}{
		"nothing of its own":    {has: in("/a"), disk: spec.DomainDisk{VolumeID: "/a"}},
		"an identity":           {has: domainData{nvram: true, tpm: true}, refusal: "erases its UEFI variables and TPM state;"},
		"snapshots":             {has: domainData{snapshots: []string{"b", "a"}}, refusal: "erases its snapshots a, b;"},
		"a managed save":        {has: domainData{managedSave: true}, refusal: "erases its managed save;"},
		"with consent":          {has: domainData{tpm: true, snapshots: []string{"a"}}, allowed: true},
		"a stale file":          {has: in("/top"), disk: spec.DomainDisk{VolumeID: "/a"}, allowed: true, refusal: "is in /top"},
		"a stale file, to read": {has: in("/top"), disk: spec.DomainDisk{VolumeID: "/a", ReadOnly: true}},
		"the newer file":        {has: in("/top"), disk: spec.DomainDisk{Path: "/top"}},
	} {
		got := plannedReplacement{next: spec.DomainArgs{Disks: []spec.DomainDisk{c.disk}}, allowed: c.allowed}.refusal(c.has)
		assert.Contains(t, got, c.refusal, name)
		assert.Equal(t, c.refusal == "", got == "", name)
	}
}
