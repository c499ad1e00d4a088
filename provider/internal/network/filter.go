package network

import (
	"cmp"
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/xmlpatch"
)

// NetworkFilter is a set of firewall rules that the host applies to every interface whose `filter` names it.
//
// An edit reaches running guests at once. Only a new `name` replaces it, and it cannot be deleted while a domain or
// another filter names it. Import it by UUID or by name.
type NetworkFilter struct{}

// NetworkFilterState is a network filter's outputs.
type NetworkFilterState struct {
	spec.NetworkFilterArgs
	lifecycle.Stamp
}

// Check refuses conditions that a rule's protocol lacks.
func (NetworkFilter) Check(
	_ context.Context, req infer.CheckRequest[spec.NetworkFilterArgs, NetworkFilterState],
) (infer.CheckResponse[spec.NetworkFilterArgs], error) {
	failures := field.Apply(func(r field.Report) { virtxml.CheckFilterRules(req.Inputs.Rules, r) }, req.Unknown)
	return infer.CheckResponse[spec.NetworkFilterArgs]{Inputs: req.Inputs, Failures: failures}, nil
}

// Diff plans the changes.
func (NetworkFilter) Diff(
	_ context.Context, req infer.DiffRequest[spec.NetworkFilterArgs, NetworkFilterState],
) (infer.DiffResponse, error) {
	return lifecycle.DiffOf(change.Between(req.State.NetworkFilterArgs, req.Inputs, req.Unknown), false), nil
}

// Create defines the filter.
func (NetworkFilter) Create(
	ctx context.Context, req infer.CreateRequest[spec.NetworkFilterArgs],
) (created infer.CreateResponse[NetworkFilterState], _ error) {
	creation := lifecycle.CreationFrom(ctx)
	h, name := creation.Host(), string(req.Inputs.Name)
	namesake, err := h.Filter(ctx, name)
	if err := lifecycle.CheckNameFree("NetworkFilter", name, namesake.ID(), err); err != nil {
		return created, err
	}
	id := lifecycle.NewMarkedUUID()
	if err := creation.RecordIntent(ctx, &filterWork{UUIDWork: lifecycle.UUIDWork{UUID: id}}); err != nil {
		return created, err
	}
	if err := requireReferences(ctx, h, req.Inputs); err != nil {
		return created, err
	}
	filter, err := h.DefineFilter(ctx, virtxml.NewFilter(req.Inputs, id))
	if err != nil {
		return created, err
	}
	state, err := appliedFilterState(ctx, filter, req.Inputs)
	return infer.CreateResponse[NetworkFilterState]{ID: id, Output: state}, err
}

// filterWork is a network filter that is being created.
type filterWork struct {
	lifecycle.UUIDWork
}

func (*filterWork) Kind() string { return "filter" }

// Undo undefines the filter without looking for users. Any that there are named the filter before it existed, and would
// block every later run.
func (w *filterWork) Undo(ctx context.Context, h *host.Host) error {
	filter, err := h.Filter(ctx, w.UUID)
	if err == nil {
		err = filter.Undefine(ctx)
	}
	return host.IgnoreNotFound(err)
}

// Update edits the filter in place, which reaches running guests at once.
func (NetworkFilter) Update(
	ctx context.Context, req infer.UpdateRequest[spec.NetworkFilterArgs, NetworkFilterState],
) (updated infer.UpdateResponse[NetworkFilterState], _ error) {
	if req.DryRun {
		updated.Output.NetworkFilterArgs = req.Inputs
		return updated, nil
	}
	h := fleet.Current(ctx).Host
	filter, err := h.Filter(ctx, req.ID)
	if err == nil {
		updated.Output, err = updateFilter(ctx, h, filter, req)
	}
	if host.IsNotFound(err) {
		return updated, lifecycle.NoLongerExists("network filter", req.State.Name)
	}
	return updated, err
}

// updateFilter makes the changes that lead from the state to the inputs, and no others.
func updateFilter(
	ctx context.Context, h *host.Host, filter host.Filter, req infer.UpdateRequest[spec.NetworkFilterArgs, NetworkFilterState],
) (none NetworkFilterState, _ error) {
	old := req.State.NetworkFilterArgs
	if change.Between(old, req.Inputs, nil).Has("filters") {
		if err := requireReferences(ctx, h, req.Inputs); err != nil {
			return none, err
		}
	}
	unlock, err := filter.Lock(ctx)
	if err != nil {
		return none, err
	}
	defer unlock()
	doc, err := filter.XML(ctx)
	if err != nil {
		return none, err
	}
	edited, next, err := virtxml.EditFilter(doc, old, req.Inputs)
	if err != nil {
		return none, err
	}
	if !xmlpatch.Same(doc, edited) {
		if err := filter.Redefine(ctx, edited); err != nil {
			return none, err
		}
	}
	warnOfDrift(ctx, "network filter", filter.Name, change.Between(next, infer.KeepIgnored(req.Ignored, next, req.Inputs), nil))
	return appliedFilterState(ctx, filter, next)
}

func requireReferences(ctx context.Context, h *host.Host, args spec.NetworkFilterArgs) error {
	for i, reference := range args.Filters {
		if err := RequireFilter(ctx, h, reference.Name); err != nil {
			return fmt.Errorf("%s.name: %w", field.Index("filters", i), err)
		}
	}
	return nil
}

// appliedFilterState reads a filter back, and warns of a value that libvirt has changed.
func appliedFilterState(ctx context.Context, filter host.Filter, args spec.NetworkFilterArgs) (NetworkFilterState, error) {
	def, err := filter.Definition(ctx)
	if err != nil {
		return NetworkFilterState{}, err
	}
	actual := def.Args(args)
	if lost := change.Between(actual, args, nil); len(lost) > 0 {
		infer.GetLogger(ctx).Warningf("libvirt did not keep %s as given, so it will show in the next preview; write it as "+
			"`virsh nwfilter-dumpxml %s` does", lost[0].Path, args.Name)
	}
	return NetworkFilterState{NetworkFilterArgs: actual}, nil
}

// RequireFilter fails unless the host has a network filter of the name. libvirt notices a wrong name only when a guest
// starts.
func RequireFilter(ctx context.Context, h *host.Host, name string) error {
	filter, err := h.Filter(ctx, name)
	if host.IsNotFound(err) || (err == nil && filter.Name != name) {
		return fmt.Errorf("there is no network filter named %q; give the name of a NetworkFilter, or one that "+
			"`virsh nwfilter-list` shows", name)
	}
	return err
}

func readFilter(
	ctx context.Context, h *host.Host, nameOrUUID string, known spec.NetworkFilterArgs,
) (_ spec.NetworkFilterArgs, id string, _ error) {
	filter, err := h.Filter(ctx, nameOrUUID)
	if err != nil {
		return known, "", err
	}
	def, err := filter.Definition(ctx)
	if err != nil {
		return known, "", err
	}
	return def.Args(known), def.UUID, nil
}

// BearsMark reports whether the UUID is one that Create has chosen.
func (NetworkFilter) BearsMark(id string, _ NetworkFilterState) bool {
	return lifecycle.IsMarkedUUID(id)
}

// Read finds the filter by UUID or, for an import, by name.
func (NetworkFilter) Read(
	ctx context.Context, req infer.ReadRequest[NetworkFilterState],
) (infer.ReadResponse[NetworkFilterState], error) {
	h := fleet.Current(ctx).Host
	args, id, err := readFilter(ctx, h, req.ID, field.OrDefaults(req.State).NetworkFilterArgs)
	if host.IsNotFound(err) {
		return infer.ReadResponse[NetworkFilterState]{}, nil
	}
	return infer.ReadResponse[NetworkFilterState]{ID: id, State: NetworkFilterState{NetworkFilterArgs: args}}, err
}

// Delete undefines a filter that nothing names. libvirt would allow that while stopped domains name it, and they could
// not start again.
func (NetworkFilter) Delete(ctx context.Context, req infer.DeleteRequest[NetworkFilterState]) error {
	h := fleet.Current(ctx).Host
	filter, err := h.Filter(ctx, req.ID)
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	users, err := usersOfFilter(ctx, h, filter.Name)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("network filter %q is in use by %s; take it out of those first, or set retainOnDelete to leave it",
			filter.Name, lifecycle.ShortList(users))
	}
	return filter.Undefine(ctx)
}

// usersOfFilter describes the domains, running or not, and the other filters that name a filter.
func usersOfFilter(ctx context.Context, h *host.Host, name string) (users []string, _ error) {
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return nil, err
	}
	index.WarnOfUnread(ctx, fmt.Sprintf("network filter %q", name))
	for _, use := range index.Of(usage.Key{Kind: usage.Filter, Name: name}) {
		users = append(users, use.String())
	}
	filters, err := h.Filters(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range filters {
		switch def, err := other.Definition(ctx); {
		case host.IsConnection(err) || ctx.Err() != nil:
			return nil, cmp.Or(err, ctx.Err())
		case host.IsNotFound(err):
		case err != nil:
			infer.GetLogger(ctx).Warningf("network filter %q could not be read, and may use %q: %v", other.Name, name, err)
		case def.Refers(name):
			users = append(users, fmt.Sprintf("filter %q", other.Name))
		}
	}
	return users, nil
}
