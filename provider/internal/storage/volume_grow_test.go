package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func TestLogicalVolumeIsRoundedUpAndNeverGrown(t *testing.T) {
	device := func(mib uint64) *poolVolume {
		return &poolVolume{VolumeFile: virtxml.VolumeFile{Block: true, Capacity: mib * spec.MiB}}
	}
	state := VolumeState{VolumeArgs: spec.VolumeArgs{Size: "9MiB"}, PoolType: "logical"}
	state.observe(device(12)) // at creation
	state.observe(device(12)) // at a refresh
	assert.Equal(t, spec.Size("9MiB"), state.Size)

	for size, refusal := range map[spec.Size]string{"9MiB": "", "12MiB": "", "13MiB": "lvextend", "8MiB": "cannot shrink"} {
		failures := volumeEdit{old: state, next: spec.VolumeArgs{Size: size}}.check()
		if refusal == "" {
			assert.Empty(t, failures, size)
		} else if assert.Len(t, failures, 1, size) {
			assert.Contains(t, failures[0].Reason, refusal)
		}
	}

	state.observe(device(16))
	assert.Equal(t, spec.Size("16MiB"), state.Size, "growth outside the provider is drift")
}
