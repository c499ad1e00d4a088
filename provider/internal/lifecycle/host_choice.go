package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// withHostChoice picks the host of each request, and gives it to the resource's methods as fleet.Current. A resource has a
// host input, or follows a domain, or both.
type withHostChoice[I, O any, P HasStamp[O]] struct {
	infer.CustomResource[I, O]
	// checker and mover are the resource's own, or nil.
	checker  infer.CustomCheck[I, O]
	mover    Mover[O]
	registry Registry
}

// Mover is a resource whose object moves from host to host. Its Update does that, and returns a state whose host input
// says where the object is, or is on its way to.
type Mover[O any] interface {
	// IsOn reports whether a host has the object. It changes nothing, except to end an interrupted move.
	IsOn(ctx context.Context, h *fleet.Host, id string, state O, need Evidence) (bool, error)
}

const hostInput = "host"

// hostNameIn returns the address of the host input, given that of inputs or of a state. For a resource that has no such
// input it returns a new empty string, so that a write has no effect.
func hostNameIn(object any) *string {
	value := reflect.ValueOf(object).Elem()
	if f, has := field.Named(value.Type(), hostInput); has {
		return f.In(value).Addr().Interface().(*string)
	}
	return new(string)
}

// domainInputOf returns the input that leads to the domain which a resource follows, if it follows one.
func domainInputOf[I any]() (field.Field, bool) {
	for _, f := range field.Of(reflect.TypeFor[I]()) {
		if f.Follows() {
			return f, true
		}
	}
	return field.Field{}, false
}

// follows reports whether a resource with this host input takes its host from a domain.
func follows[I any](hostName string) bool {
	_, hasDomain := domainInputOf[I]()
	return hasDomain && hostName == ""
}

// NamedHost returns the host that a host input names.
func NamedHost(ctx context.Context, name string) (*fleet.Host, error) {
	h, err := fleet.From(ctx).Named(name)
	if err != nil {
		return nil, fmt.Errorf("host: %w", err)
	}
	return h, nil
}

func hostIsMissing(name string) error {
	return fmt.Errorf("host: the resource is on %q, which the provider's hosts no longer has; put it back until nothing is left "+
		"on it, or if it is gone for good, run `pulumi state delete`", name)
}

// lastHost returns the host that a state was last seen on, or nil if the provider no longer has that.
func (withHostChoice[I, O, P]) lastHost(ctx context.Context, state *O) (h *fleet.Host, name string) {
	stamp := P(state).stamp()
	name = cmp.Or(*hostNameIn(state), stamp.On)
	return fleet.From(ctx).Last(name, stamp.Host), name
}

// origin returns the host that an edit starts from, which is nil only for a resource that follows a domain. If the inputs
// give the same hypervisor another name, the state takes that name, so that the resource sees no change.
func (r withHostChoice[I, O, P]) origin(ctx context.Context, state *O, inputs I, mayConnect bool) (*fleet.Host, error) {
	next, seen := *hostNameIn(&inputs), P(state).stamp().Host
	from, name := r.lastHost(ctx, state)
	if follows[I](next) {
		return from, nil
	}
	if field.Known(next) {
		to, err := NamedHost(ctx, next)
		if err != nil {
			return nil, err
		}
		if next == name || to == from || isHypervisor(ctx, to, seen, mayConnect || from == nil) {
			*hostNameIn(state) = next
			return to, nil
		}
	}
	if from == nil {
		return nil, hostIsMissing(name)
	}
	return from, nil
}

// unreachable holds whether a host has failed to say who it is, so that a preview with no route to it waits only once.
type unreachable struct{ atomic.Bool }

// isHypervisor reports whether a host is the one that was seen, which may be nil. One that cannot be asked counts as another.
func isHypervisor(ctx context.Context, h *fleet.Host, seen *fleet.Identity, mayConnect bool) bool {
	if seen == nil || seen.SharesAddress(h.Configured()) {
		return seen != nil
	}
	failed := host.Local[unreachable](h.Host)
	if !mayConnect || failed.Load() {
		return false
	}
	here, err := h.Identity(ctx)
	failed.Store(err != nil)
	return err == nil && h.Admits(*seen, here)
}

// on returns the context for the resource's own methods. h may be nil.
func (r withHostChoice[I, O, P]) on(ctx context.Context, h *fleet.Host) context.Context {
	return withRegistry(fleet.On(ctx, cmp.Or(h, fleet.From(ctx).Default())), r.registry)
}

// Check refuses a host that the provider does not have.
func (r withHostChoice[I, O, P]) Check(ctx context.Context, req infer.CheckRequest[I, O]) (infer.CheckResponse[I], error) {
	checked := infer.CheckResponse[I]{Inputs: req.Inputs}
	name := *hostNameIn(&req.Inputs)
	h, err := fleet.From(ctx).Named(name)
	if err != nil && field.Known(name) {
		checked.Failures = []field.Failure{{Property: hostInput, Reason: err.Error()}}
		return checked, nil
	}
	if req.State != nil {
		req.State = new(*req.State)
		if h, err = r.origin(ctx, req.State, req.Inputs, r.mover == nil); err != nil {
			return checked, err
		}
	}
	if r.checker == nil {
		return checked, nil
	}
	return r.checker.Check(r.on(ctx, h), req)
}

// Diff shows a new name for the same hypervisor as an update. It connects only to keep that from being a replacement.
func (r withHostChoice[I, O, P]) Diff(ctx context.Context, req infer.DiffRequest[I, O]) (infer.DiffResponse, error) {
	old := *hostNameIn(&req.State)
	from, err := r.origin(ctx, &req.State, req.Inputs, r.mover == nil)
	if err != nil {
		return infer.DiffResponse{}, err
	}
	if from == nil {
		P(&req.State).stamp().Host = nil // There is no address to compare it with.
	}
	diff, err := r.CustomResource.Diff(r.on(ctx, from), req)
	if err != nil {
		return diff, err
	}
	if *hostNameIn(&req.State) != old {
		diff.DetailedDiff[hostInput] = infer.PropertyDiff{}
	}
	if diff.DetailedDiff[hostInput].Replace {
		diff.DeleteBeforeReplace = false // On another host, the old object is not in the way.
	}
	return diff, nil
}

// Create creates the resource on the host that it names, or on that of its domain.
func (r withHostChoice[I, O, P]) Create(ctx context.Context, req infer.CreateRequest[I]) (created infer.CreateResponse[O], _ error) {
	name := *hostNameIn(&req.Inputs)
	h, err := NamedHost(ctx, name)
	if follows[I](name) {
		input, _ := domainInputOf[I]()
		h, err = FindDomain(r.on(ctx, nil), input.Property, ParentOf(input.In(reflect.ValueOf(req.Inputs)).String()))
	}
	if err != nil {
		return created, err
	}
	created, err = r.CustomResource.Create(r.on(ctx, h), req)
	r.setHost(&created.Output, name, h)
	return created, err
}

// setHost gives a state its host input. One that follows a domain has none, so its stamp keeps the name.
func (withHostChoice[I, O, P]) setHost(state *O, name string, h *fleet.Host) {
	*hostNameIn(state), P(state).stamp().On = name, ""
	if follows[I](name) {
		P(state).stamp().On = h.Name
	}
}

// locate returns the host that has the object now, and stamps the state with it. last is nil if the provider lacks it.
func (r withHostChoice[I, O, P]) locate(
	ctx context.Context, urn, id string, state *O, last *fleet.Host, elsewhere Evidence,
) (*fleet.Host, error) {
	stamp := P(state).stamp()
	search := Search{Subject: id, Last: last, Elsewhere: elsewhere}
	switch {
	case r.mover != nil && last != nil:
		// A uri that leads to another hypervisor now is refused, and moves nothing.
		if _, err := admit(ctx, last, stamp); err != nil && !host.IsConnection(err) {
			return nil, err
		}
		search.IsOn = func(ctx context.Context, h *fleet.Host, need Evidence) (bool, error) {
			return r.mover.IsOn(ctx, h, id, *state, need)
		}
	case r.mover == nil && follows[I](""):
		search = domainSearch(ctx, ParentOf(id), last)
	}
	found := last
	if search.IsOn != nil && fleet.From(ctx).HasNamedHosts() {
		at, err := search.Run(r.on(ctx, nil))
		if err != nil {
			return nil, err
		}
		found = cmp.Or(at, last)
	}
	if found == nil {
		return nil, hostIsMissing(cmp.Or(*hostNameIn(state), stamp.On))
	}
	if found == last {
		return found, nil
	}
	identity, err := found.Identity(ctx)
	if err != nil {
		return nil, err
	}
	stamp.Host = &identity
	if last == nil {
		return found, nil
	}
	// An interrupted move has left them behind. A host that is down keeps them, and must not hold the object up.
	if err := carryNotes(ctx, last, found, urn, id); err != nil && !host.IsConnection(err) {
		return nil, err
	}
	return found, nil
}

// Read finds the object where it is now. An import's ID may begin with HOST::.
func (r withHostChoice[I, O, P]) Read(ctx context.Context, req infer.ReadRequest[O]) (read infer.ReadResponse[O], _ error) {
	h, name, err := r.hostToRead(ctx, &req)
	if err != nil {
		return read, err
	}
	read, err = r.CustomResource.Read(r.on(ctx, h), req)
	r.setHost(&read.State, name, h)
	return read, err
}

// hostToRead returns the host to ask, and the host input that goes with it. It takes any HOST:: off the request's ID.
func (r withHostChoice[I, O, P]) hostToRead(ctx context.Context, req *infer.ReadRequest[O]) (_ *fleet.Host, name string, err error) {
	if req.State != nil {
		req.State = new(*req.State)
		name = *hostNameIn(req.State)
	}
	if req.State == nil || P(req.State).stamp().Host == nil {
		if prefix, rest, has := CutHost(ctx, req.ID); has {
			req.ID = rest
			h, err := NamedHost(ctx, prefix)
			if _, hasInput := field.Named(reflect.TypeFor[I](), hostInput); !hasInput {
				prefix = ""
			}
			return h, prefix, err
		}
	}
	if req.State == nil {
		if follows[I]("") {
			h, err := FindDomain(r.on(ctx, nil), "the ID", ParentOf(req.ID))
			return h, "", err
		}
		return fleet.From(ctx).Default(), "", nil
	}
	last, _ := r.lastHost(ctx, req.State)
	h, err := r.locate(ctx, req.URN, req.ID, req.State, last, Presence)
	if err == nil && h != last && !follows[I](name) {
		infer.GetLogger(ctx).Warningf("the resource is on %s, and not on %s", h, last)
		name = h.Name
	}
	return h, name, err
}

// Update updates the object where it is, and stamps the state with the host that it ends up on.
func (r withHostChoice[I, O, P]) Update(ctx context.Context, req infer.UpdateRequest[I, O]) (updated infer.UpdateResponse[O], _ error) {
	next := *hostNameIn(&req.Inputs)
	from, err := r.origin(ctx, &req.State, req.Inputs, r.mover == nil || !req.DryRun)
	if err == nil && !req.DryRun {
		from, err = r.locate(ctx, req.URN, req.ID, &req.State, from, Presence)
	}
	if err != nil {
		return updated, err
	}
	if r.mover == nil {
		// libvirt does not report the input, so the resource would take it for something that has drifted.
		*hostNameIn(&req.Inputs), *hostNameIn(&req.State) = "", ""
	}
	updated, err = r.CustomResource.Update(r.on(ctx, from), req)
	if r.mover == nil {
		*hostNameIn(&updated.Output) = next
	}
	if req.DryRun || (err != nil && !infer.IsPartial(err)) {
		return updated, err
	}
	next = *hostNameIn(&updated.Output)
	r.setHost(&updated.Output, next, from)
	if r.mover == nil || follows[I](next) {
		return updated, err
	}
	if stampErr := r.stampArrival(ctx, req, P(&updated.Output).stamp(), from, next); stampErr != nil {
		return updated, stampErr
	}
	return updated, err
}

// stampArrival stamps a state with the named host, and takes its notes there.
func (withHostChoice[I, O, P]) stampArrival(
	ctx context.Context, req infer.UpdateRequest[I, O], stamp *Stamp, from *fleet.Host, name string,
) error {
	to, err := NamedHost(ctx, name)
	if err != nil || to == from {
		return err
	}
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	identity, err := to.Identity(ctx)
	if err != nil {
		return err
	}
	stamp.Host = &identity
	to.NoteResident(identity)
	return carryNotes(ctx, from, to, req.URN, req.ID)
}

// Delete deletes the object where it is. It follows it to another host only if the provider has moved it there.
func (r withHostChoice[I, O, P]) Delete(ctx context.Context, req infer.DeleteRequest[O]) error {
	last, _ := r.lastHost(ctx, &req.State)
	h, err := r.locate(ctx, req.URN, req.ID, &req.State, last, Arrival)
	if err != nil {
		return err
	}
	return r.CustomResource.Delete(r.on(ctx, h), req)
}
