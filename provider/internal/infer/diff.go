package infer

import (
	"context"
	"errors"
	"maps"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

var wireKinds = map[PropertyDiff]pulumirpc.PropertyDiff_Kind{
	{Kind: Add, Replace: false}: pulumirpc.PropertyDiff_ADD, {Kind: Add, Replace: true}: pulumirpc.PropertyDiff_ADD_REPLACE,
	{Kind: Update, Replace: false}: pulumirpc.PropertyDiff_UPDATE, {Kind: Update, Replace: true}: pulumirpc.PropertyDiff_UPDATE_REPLACE,
	{Kind: Delete, Replace: false}: pulumirpc.PropertyDiff_DELETE, {Kind: Delete, Replace: true}: pulumirpc.PropertyDiff_DELETE_REPLACE,
}

func (a adapter[I, O]) diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	old, oldErr := decodeMessage[O](ctx, req.Olds)
	inputs, inputsErr := decodeInputs[I](ctx, req.News)
	if err := errors.Join(oldErr, inputsErr); err != nil {
		return nil, err
	}
	ignored := Ignored(req.IgnoreChanges)
	inputs.value = withIgnoredFrom(ignored, old.value, inputs.value)
	check := CheckRequest[I, O]{Name: req.Name, Inputs: inputs.value, Unknown: inputs.unknown, State: &old.value}
	if err := a.checkLate(ctx, check); err != nil {
		return nil, err
	}
	diff, err := a.resource.Diff(ctx, DiffRequest[I, O]{
		ID: req.Id, State: old.value, Inputs: inputs.value, Unknown: inputs.unknown, Autonamed: isAutonamed(req.News),
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(diff.DetailedDiff, func(path string, _ PropertyDiff) bool { return ignored.Covers(path) })
	// Without an update, a value that has just become secret would stay in the clear in the stored outputs.
	for _, top := range topLevelPaths(inputs.secret) {
		if !old.secret.Touches(top) && req.Olds.GetFields()[top] != nil {
			diff.HasChanges = true
		}
	}
	return wireDiff(diff), nil
}

func wireDiff(diff DiffResponse) *pulumirpc.DiffResponse {
	wire := &pulumirpc.DiffResponse{
		Changes: pulumirpc.DiffResponse_DIFF_NONE, HasDetailedDiff: true, DetailedDiff: map[string]*pulumirpc.PropertyDiff{},
	}
	for _, path := range slices.Sorted(maps.Keys(diff.DetailedDiff)) {
		wire.DetailedDiff[path] = &pulumirpc.PropertyDiff{Kind: wireKinds[diff.DetailedDiff[path]]}
		wire.Diffs = append(wire.Diffs, field.Top(path))
		if diff.DetailedDiff[path].Replace {
			wire.Replaces = append(wire.Replaces, field.Top(path))
		}
	}
	wire.Diffs, wire.Replaces = slices.Compact(wire.Diffs), slices.Compact(wire.Replaces)
	wire.DeleteBeforeReplace = diff.DeleteBeforeReplace
	if diff.HasChanges || len(wire.Diffs) > 0 {
		wire.Changes = pulumirpc.DiffResponse_DIFF_SOME
	}
	return wire
}
