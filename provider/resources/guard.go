package resources

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// placed is a pointer to a state that embeds Placement.
type placed[O any] interface {
	*O
	placement() *Placement
}

// Serve prepares a resource for serving, with what every resource needs: recovery from an interrupted creation, and a
// check that the provider still reaches the hypervisor that the resource is on.
func Serve[I, O any, P placed[O]](token string, resource infer.CustomResource[I, O]) infer.InferredResource {
	return infer.Resource(token, resource, func(inner infer.CustomResource[I, O]) infer.CustomResource[I, O] {
		return guarded[I, O, P]{inner}
	})
}

type guarded[I, O any, P placed[O]] struct{ inner infer.CustomResource[I, O] }

func (g guarded[I, O, P]) Diff(ctx context.Context, req infer.DiffRequest[I, O]) (infer.DiffResponse, error) {
	configOf(ctx).recorded.Store(req.ID, true)
	return g.inner.Diff(ctx, req)
}

func (g guarded[I, O, P]) Create(ctx context.Context, req infer.CreateRequest[I]) (created infer.CreateResponse[O], err error) {
	here, err := currentPlacement(ctx)
	if err == nil {
		err = undoLeftoversOf(ctx, req.URN)
	}
	if err != nil {
		return created, err
	}
	ctx, creation := beginCreation(ctx, req.URN)
	defer creation.entry.Abandon() // after a panic
	created, err = g.inner.Create(ctx, req)
	*P(&created.Output).placement() = here
	if err == nil || infer.IsPartial(err) {
		// A stale entry under another URN may describe the same volume, record or disk.
		configOf(ctx).recorded.Store(created.ID, true)
	}
	return created, creation.end(ctx, err)
}

func (g guarded[I, O, P]) Read(ctx context.Context, req infer.ReadRequest[O]) (infer.ReadResponse[O], error) {
	read, err := g.inner.Read(ctx, req)
	switch {
	case err != nil || read.ID == "" && req.State == nil:
		return read, err
	case read.ID == "":
		return read, P(req.State).placement().checkAbsence(ctx)
	}
	if *P(&read.State).placement(), err = currentPlacement(ctx); err != nil {
		return read, err
	}
	return read, keepRecorded(ctx, req.URN, read.ID)
}

// Update keeps the old placement, because an update that needs no call proves nothing about the new one.
func (g guarded[I, O, P]) Update(ctx context.Context, req infer.UpdateRequest[I, O]) (updated infer.UpdateResponse[O], err error) {
	if !req.DryRun {
		if err := keepRecorded(ctx, req.URN, req.ID); err != nil {
			return updated, err
		}
	}
	updated, err = g.inner.Update(ctx, req)
	*P(&updated.Output).placement() = *P(&req.State).placement()
	return updated, err
}

func (g guarded[I, O, P]) Delete(ctx context.Context, req infer.DeleteRequest[O]) error {
	was := P(&req.State).placement()
	moved, err := was.differs(ctx)
	if err != nil {
		return err
	}
	if moved {
		// A deletion takes absence for success, so absence has to be judged first.
		if _, err := g.Read(ctx, infer.ReadRequest[O]{URN: req.URN, ID: req.ID, State: &req.State}); err != nil {
			return err
		}
	}
	configOf(ctx).recorded.Delete(req.ID)
	// What an interrupted run left may hold on to this resource, and a destroy creates nothing that would find it.
	if err := undoLeftoversInStack(ctx, req.URN); err != nil {
		return err
	}
	return g.inner.Delete(ctx, req)
}
