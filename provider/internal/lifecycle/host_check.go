package lifecycle

import (
	"context"
	"fmt"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// withHostCheck stamps each state with its hypervisor, and keeps a resource's methods from acting on another one.
type withHostCheck[I, O any, P HasStamp[O]] struct{ infer.CustomResource[I, O] }

type environmentWarning struct{ once sync.Once }

// Diff asks for an update of a resource whose provider now has another address. Only an update may connect, and so
// learn whether that is another hypervisor.
func (r withHostCheck[I, O, P]) Diff(ctx context.Context, req infer.DiffRequest[I, O]) (infer.DiffResponse, error) {
	diff, err := r.CustomResource.Diff(ctx, req)
	h, stamp := fleet.Current(ctx), P(&req.State).stamp()
	if err != nil || stamp.Host == nil {
		return diff, err
	}
	h.NoteResident(*stamp.Host)
	switch stamp.compareAddress(h.Configured()) {
	case sameAddress:
	case otherAddress:
		if h.Configured().FromConfig || !h.LeadsNowhere() {
			host.Local[environmentWarning](h.Host).once.Do(func() {
				infer.GetLogger(ctx).Warningf("%s is not the URI at which the stack's resources were last seen on %s; if it leads to "+
					"another hypervisor, every change is refused; `pulumi refresh` finds out", h.URI(), stamp.Host.Hostname)
			})
		}
	case editedAddress:
		if diff.DeleteBeforeReplace && replaces(diff) {
			return diff, fmt.Errorf("the resource would be deleted from %s before anything has checked that %s is not another "+
				"hypervisor; change the provider or its uri in an update of its own", stamp.Host.Hostname, h.URI())
		}
		infer.GetLogger(ctx).Warningf("the resource is on %s, and its provider now has the URI %s; the update only records that if "+
			"it is the same hypervisor, and fails if it is another hypervisor, since a new URI moves nothing", stamp.Host.Hostname, h.URI())
		diff.HasChanges = true
	}
	return diff, nil
}

func replaces(diff infer.DiffResponse) bool {
	for _, property := range diff.DetailedDiff {
		if property.Replace {
			return true
		}
	}
	return false
}

// Create refuses a hypervisor other than that of the provider's other resources, and stamps the new state.
func (r withHostCheck[I, O, P]) Create(ctx context.Context, req infer.CreateRequest[I]) (created infer.CreateResponse[O], _ error) {
	h := fleet.Current(ctx)
	here, err := h.Identity(ctx)
	if err != nil {
		return created, err
	}
	if was, split := h.ResidentElsewhere(here); split {
		return created, wouldSplitStack(was, here, h.URI())
	}
	created, err = r.CustomResource.Create(ctx, req)
	if err == nil || infer.IsPartial(err) {
		h.NoteResident(here)
	}
	P(&created.Output).stamp().Host = &here
	return created, err
}

// admit returns the host's identity, or an error if the stamp is that of another hypervisor.
func admit(ctx context.Context, h *fleet.Host, stamp *Stamp) (fleet.Identity, error) {
	here, err := h.Identity(ctx)
	if err != nil || stamp.Host == nil || h.Admits(*stamp.Host, here) {
		return here, err
	}
	h.NoteResident(*stamp.Host)
	return here, onAnotherHypervisor(*stamp.Host, here, h.URI())
}

// Read does not look on another hypervisor, where it could find a namesake or a clone. It stamps an object that it finds.
func (r withHostCheck[I, O, P]) Read(ctx context.Context, req infer.ReadRequest[O]) (read infer.ReadResponse[O], _ error) {
	h, stamp := fleet.Current(ctx), &Stamp{}
	if req.State != nil {
		stamp = P(req.State).stamp()
	}
	here, err := admit(ctx, h, stamp)
	if err != nil {
		return read, err
	}
	if read, err = r.CustomResource.Read(ctx, req); err != nil {
		return read, err
	}
	if read.ID == "" {
		warning, err := stamp.judgeAbsence(here, h.URI())
		if warning != "" {
			infer.GetLogger(ctx).Warningf("%s", warning)
		}
		if err == nil && req.State != nil {
			h.NoteDeparture()
		}
		return read, err
	}
	h.NoteResident(here)
	P(&read.State).stamp().Host = &here
	return read, nil
}

// confirm checks that the resource's hypervisor is this one. If anything about that has changed, it also looks for the
// object, because an update may make no call and a deletion takes absence for success.
func (r withHostCheck[I, O, P]) confirm(ctx context.Context, urn, id string, state O) (_ fleet.Identity, missing bool, _ error) {
	stamp := P(&state).stamp()
	here, err := admit(ctx, fleet.Current(ctx), stamp)
	if err != nil || !stamp.differsFrom(here) {
		return here, false, err
	}
	read, err := r.Read(ctx, infer.ReadRequest[O]{URN: urn, ID: id, State: &state})
	return here, read.ID == "", err
}

// Update checks the host first, and stamps the new state with it.
func (r withHostCheck[I, O, P]) Update(ctx context.Context, req infer.UpdateRequest[I, O]) (updated infer.UpdateResponse[O], err error) {
	on := P(&req.State).stamp().Host
	if !req.DryRun {
		here, missing, err := r.confirm(ctx, req.URN, req.ID, req.State)
		if err != nil {
			return updated, err
		}
		if missing {
			return updated, NoLongerExists("resource", req.ID)
		}
		on = &here
	}
	if r.changesOnlyAddress(ctx, req) {
		updated.Output = req.State
	} else {
		updated, err = r.CustomResource.Update(ctx, req)
	}
	P(&updated.Output).stamp().Host = on
	return updated, err
}

// changesOnlyAddress reports whether the update is one that only Diff's check of the address asked for.
func (r withHostCheck[I, O, P]) changesOnlyAddress(ctx context.Context, req infer.UpdateRequest[I, O]) bool {
	if P(&req.State).stamp().compareAddress(fleet.Current(ctx).Configured()) != editedAddress {
		return false
	}
	diff, err := r.CustomResource.Diff(ctx, infer.DiffRequest[I, O]{ID: req.ID, State: req.State, Inputs: req.Inputs, Unknown: req.Unknown})
	return err == nil && !diff.HasChanges && len(diff.DetailedDiff) == 0
}

// Delete checks the host before it deletes the resource.
func (r withHostCheck[I, O, P]) Delete(ctx context.Context, req infer.DeleteRequest[O]) error {
	if _, _, err := r.confirm(ctx, req.URN, req.ID, req.State); err != nil {
		return err
	}
	err := r.CustomResource.Delete(ctx, req)
	if err == nil {
		fleet.Current(ctx).NoteDeparture()
	}
	return err
}
