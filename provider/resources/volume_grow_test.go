package resources

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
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
		checked, err := Volume{}.Check(t.Context(), infer.CheckRequest[spec.VolumeArgs, VolumeState]{
			Inputs: spec.VolumeArgs{Size: size}, State: &state,
		})
		require.NoError(t, err)
		if refusal == "" {
			assert.Empty(t, checked.Failures, size)
		} else if assert.Len(t, checked.Failures, 1, size) {
			assert.Contains(t, checked.Failures[0].Reason, refusal)
		}
	}

	state.observe(device(16))
	assert.Equal(t, spec.Size("16MiB"), state.Size, "growth outside the provider is drift")
}
