package provider

import (
	"maps"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// The requests are those of an engine before Pulumi 3.261, which sends no old outputs to Check.
func TestAnOldEngineGetsTheSameVerdicts(t *testing.T) {
	type props = map[string]any
	const urn = "urn:pulumi:dev::site::libvirt-native:index:Volume::disk"
	wire := func(parts ...props) *structpb.Struct {
		merged := props{}
		for _, part := range parts {
			maps.Copy(merged, part)
		}
		message, err := structpb.NewStruct(merged)
		require.NoError(t, err)
		return message
	}
	inputs := props{"name": "disk", "pool": "default"}
	outputs := props{"size": "8MiB", "format": "raw", "sizeBytes": 8 << 20, "path": "/disk", "__poolName": "default", "__poolId": "p"}

	for name, c := range map[string]struct {
		edit     props
		imported bool
		refusal  string
	}{
		"a source for an imported volume": {edit: props{"source": "disk.raw"}, imported: true},
		"another source for our own":      {edit: props{"source": "disk.raw"}, refusal: "erases its data"},
		"less than a size that was kept":  {edit: props{"size": "4MiB"}, refusal: "size: "},
		"growth":                          {edit: props{"size": "16MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			provider, err := New()
			require.NoError(t, err)
			server := infer.NewServer(provider, nil)
			defer server.Close()
			_, err = server.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: wire(props{"uri": "qemu:///system?socket=/none"})})
			require.NoError(t, err)

			checked, err := server.Check(t.Context(), &pulumirpc.CheckRequest{Urn: urn, Olds: wire(inputs), News: wire(inputs, c.edit)})
			require.NoError(t, err)
			require.Empty(t, checked.Failures)
			diff := &pulumirpc.DiffRequest{Urn: urn, Id: "/disk", Olds: wire(inputs, outputs, props{"__imported": c.imported}), News: checked.Inputs}
			planned, err := server.Diff(t.Context(), diff)
			if c.refusal == "" {
				require.NoError(t, err)
				assert.Empty(t, planned.Replaces)
				return
			}
			require.ErrorContains(t, err, c.refusal)
			_, err = server.Diff(t.Context(), diff)
			assert.NoError(t, err, "a refresh, which calls Diff without Check, is never refused")
		})
	}
}
