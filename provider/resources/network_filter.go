package resources

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// NetworkFilter is a set of firewall rules that the host applies to every interface whose `filter` names it.
//
// An edit reaches running guests at once. Only a new `name` replaces it, and it cannot be deleted while a domain or
// another filter names it. Import it by UUID or by name.
type NetworkFilter struct{}

// NetworkFilterState is a network filter's outputs.
type NetworkFilterState struct {
	spec.NetworkFilterArgs
	Placement
}

// Check refuses conditions that a rule's protocol lacks.
func (NetworkFilter) Check(
	_ context.Context, req infer.CheckRequest[spec.NetworkFilterArgs, NetworkFilterState],
) (infer.CheckResponse[spec.NetworkFilterArgs], error) {
	failures := field.Apply(func(r field.Report) { virtxml.CheckFilterRules(req.Inputs.Rules, r) }, req.Unknown)
	return infer.CheckResponse[spec.NetworkFilterArgs]{Inputs: req.Inputs, Failures: failures}, nil
}

// Diff implements infer.CustomResource.
func (NetworkFilter) Diff(
	_ context.Context, req infer.DiffRequest[spec.NetworkFilterArgs, NetworkFilterState],
) (infer.DiffResponse, error) {
	return diffOf(change.Between(req.State.NetworkFilterArgs, req.Inputs, req.Unknown), false), nil
}

// Create implements infer.CustomResource.
func (NetworkFilter) Create(
	ctx context.Context, req infer.CreateRequest[spec.NetworkFilterArgs],
) (created infer.CreateResponse[NetworkFilterState], _ error) {
	name := string(req.Inputs.Name)
	if existing, err := hostOf(ctx).Filter(ctx, name); err == nil {
		return created, nameTaken("NetworkFilter", name, host.FormatUUID(existing.UUID))
	} else if !host.IsNotFound(err) {
		return created, err
	}
	id := uuid.NewString()
	if err := intend(ctx, work{Filter: &filterWork{UUID: id}}); err != nil {
		return created, err
	}
	state, err := defineFilter(ctx, id, req.Inputs)
	return infer.CreateResponse[NetworkFilterState]{ID: id, Output: state}, err
}

type filterWork struct {
	UUID string `json:"uuid"`
}

func (w *filterWork) makes(id string) bool { return id == w.UUID }

// undo does not look for users: any that there are named the filter before it existed, and would block every later run.
func (w *filterWork) undo(ctx context.Context, _ period) error {
	filter, err := hostOf(ctx).Filter(ctx, w.UUID)
	if err == nil {
		err = hostOf(ctx).UndefineFilter(ctx, filter)
	}
	return unlessGone(err)
}

// Update implements infer.CustomResource.
func (NetworkFilter) Update(
	ctx context.Context, req infer.UpdateRequest[spec.NetworkFilterArgs, NetworkFilterState],
) (updated infer.UpdateResponse[NetworkFilterState], _ error) {
	if req.DryRun {
		updated.Output.NetworkFilterArgs = req.Inputs
		return updated, nil
	}
	actual, _, err := readFilter(ctx, req.ID, req.State.NetworkFilterArgs)
	if host.IsNotFound(err) {
		return updated, fmt.Errorf("network filter %q no longer exists; run `pulumi refresh`, and the next update creates it again",
			req.State.Name)
	}
	if err == nil {
		updated.Output, err = defineFilter(ctx, req.ID, infer.KeepIgnored(req.Ignored, actual, req.Inputs))
	}
	return updated, err
}

func defineFilter(ctx context.Context, id string, args spec.NetworkFilterArgs) (NetworkFilterState, error) {
	for i, reference := range args.Filters {
		if err := requireFilter(ctx, reference.Name); err != nil {
			return NetworkFilterState{}, fmt.Errorf("%s.name: %w", field.Index("filters", i), err)
		}
	}
	if err := hostOf(ctx).DefineFilter(ctx, virtxml.NewFilter(args, id)); err != nil {
		return NetworkFilterState{}, err
	}
	actual, _, err := readFilter(ctx, id, args)
	if lost := change.Between(actual, args, nil); err == nil && len(lost) > 0 {
		infer.GetLogger(ctx).Warningf("libvirt did not keep %s as given, so it will show in the next preview; write it as "+
			"`virsh nwfilter-dumpxml %s` does", lost[0].Path, args.Name)
	}
	return NetworkFilterState{NetworkFilterArgs: actual}, err
}

// requireFilter catches a wrong name, which libvirt notices only when a guest starts.
func requireFilter(ctx context.Context, name string) error {
	filter, err := hostOf(ctx).Filter(ctx, name)
	if host.IsNotFound(err) || err == nil && filter.Name != name {
		return fmt.Errorf("there is no network filter named %q; give the name of a NetworkFilter, or one that "+
			"`virsh nwfilter-list` shows", name)
	}
	return err
}

func readFilter(ctx context.Context, nameOrUUID string, known spec.NetworkFilterArgs) (_ spec.NetworkFilterArgs, id string, _ error) {
	filter, err := hostOf(ctx).Filter(ctx, nameOrUUID)
	if err != nil {
		return known, "", err
	}
	def, err := hostOf(ctx).FilterDefinition(ctx, filter)
	if err != nil {
		return known, "", err
	}
	return def.Args(known), def.UUID, nil
}

// Read implements infer.CustomResource.
func (NetworkFilter) Read(
	ctx context.Context, req infer.ReadRequest[NetworkFilterState],
) (infer.ReadResponse[NetworkFilterState], error) {
	args, id, err := readFilter(ctx, req.ID, field.OrDefaults(req.State).NetworkFilterArgs)
	if host.IsNotFound(err) {
		return infer.ReadResponse[NetworkFilterState]{}, nil
	}
	return infer.ReadResponse[NetworkFilterState]{ID: id, State: NetworkFilterState{NetworkFilterArgs: args}}, err
}

// Delete also spares a filter that only stopped domains name, which libvirt would let go: they could not start again.
func (NetworkFilter) Delete(ctx context.Context, req infer.DeleteRequest[NetworkFilterState]) error {
	filter, err := hostOf(ctx).Filter(ctx, req.ID)
	if host.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	users, err := hostOf(ctx).FilterUsers(ctx, filter.Name)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("network filter %q is in use by %s; take it out of those first, or set retainOnDelete to leave it",
			filter.Name, shortList(users))
	}
	return hostOf(ctx).UndefineFilter(ctx, filter)
}
