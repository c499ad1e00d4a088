package infer

import (
	"maps"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func diffToy(t *testing.T, changes map[string]PropertyDiff, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, *toy) {
	t.Helper()
	server, y, _ := serveToy()
	y.changes, req.Urn = maps.Clone(changes), toyURN
	diff, err := server.Diff(t.Context(), req)
	require.NoError(t, err)
	return diff, y
}

var nestedChanges = map[string]PropertyDiff{
	"parts[0].count": {Kind: Update}, "parts[1]": {Kind: Add, Replace: true}, `tags["a.b"]`: {Kind: Delete},
}

func TestDiffIsDetailed(t *testing.T) {
	diff, _ := diffToy(t, nestedChanges, &pulumirpc.DiffRequest{})
	kinds := map[string]string{}
	for path, change := range diff.DetailedDiff {
		kinds[path] = change.Kind.String()
	}
	assert.Equal(t, map[string]string{"parts[0].count": "UPDATE", "parts[1]": "ADD_REPLACE", `tags["a.b"]`: "DELETE"}, kinds)
	assert.Equal(t, pulumirpc.DiffResponse_DIFF_SOME, diff.Changes)
	assert.True(t, diff.HasDetailedDiff)
	assert.True(t, diff.DeleteBeforeReplace)
	assert.Equal(t, []string{"parts", "tags"}, diff.Diffs)
	assert.Equal(t, []string{"parts"}, diff.Replaces)
}

func TestDiffHonoursIgnoreChanges(t *testing.T) {
	for _, c := range []struct{ ignore, diffs, replaces []string }{
		{ignore: []string{"parts"}, diffs: []string{"tags"}},
		{ignore: []string{"parts[1]", `tags["a.b"]`}, diffs: []string{"parts"}},
		{ignore: []string{"parts[*].count", "tags.a", "part"}, diffs: []string{"parts", "tags"}, replaces: []string{"parts"}},
		{ignore: []string{"parts[*]", "tags"}},
		{ignore: []string{"*"}},
	} {
		diff, _ := diffToy(t, nestedChanges, &pulumirpc.DiffRequest{IgnoreChanges: c.ignore})
		assert.Equal(t, c.diffs, diff.Diffs, c.ignore)
		assert.Equal(t, c.replaces, diff.Replaces, c.ignore)
		assert.Equal(t, c.diffs == nil, diff.Changes == pulumirpc.DiffResponse_DIFF_NONE, c.ignore)
	}
}

func TestDiffReceivesUnknownsAndOpensAnyState(t *testing.T) {
	_, y := diffToy(t, nil, &pulumirpc.DiffRequest{
		Olds: wire(t, props{"note": "old", "fromANewerRelease": 1}),
		News: wire(t, props{"note": unknown, "parts": list{props{"label": "a", "count": unknown}}, autonamedKey: true}),
	})
	assert.Equal(t, field.Paths{"note", "parts[0].count"}, y.diffed.Unknown)
	assert.False(t, field.Known(y.diffed.Inputs.Note))
	assert.Equal(t, "old", y.diffed.State.Note)
	assert.True(t, y.diffed.Autonamed)
}

func TestDiffUpdatesAValueThatBecameSecret(t *testing.T) {
	news := wire(t, props{"tags": props{"a": secret("b")}})
	diff, _ := diffToy(t, nil, &pulumirpc.DiffRequest{Olds: wire(t, props{"tags": props{"a": "b"}}), News: news})
	assert.Equal(t, pulumirpc.DiffResponse_DIFF_SOME, diff.Changes)
	diff, _ = diffToy(t, nil, &pulumirpc.DiffRequest{Olds: wire(t, props{"tags": secret(props{"a": "b"})}), News: news})
	assert.Equal(t, pulumirpc.DiffResponse_DIFF_NONE, diff.Changes)
}
