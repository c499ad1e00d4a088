package lifecycle

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// Adopter is a resource whose objects may hold data, so that recovery goes on with one in place of making it afresh.
type Adopter[I, O any] interface {
	// Adopt stands in for Create when an interrupted run had begun to create this resource with the same inputs. It
	// returns no ID and no error if there is nothing to go on with; the work is then undone, and Create is called.
	// Whatever error it returns, the object stays.
	Adopt(context.Context, infer.CreateRequest[I], Leftover) (infer.CreateResponse[O], error)
}

// Releaser is a resource that may be the last user of an object which has left the stack already.
type Releaser[O any] interface {
	// Release is called with the earlier state after each update and deletion, and deletes what nothing needs any more.
	Release(context.Context, O) error
}

// Leftover is what an interrupted run made for a resource.
type Leftover struct {
	Work Work
	// Finished is set if Create got to its end.
	Finished bool
}

// withRecovery has each of a resource's methods deal with what interrupted runs have left.
type withRecovery[I, O any, P HasStamp[O]] struct {
	infer.CustomResource[I, O]
	registry Registry
}

func (r withRecovery[I, O, P]) leftoversOn(h *fleet.Host) leftovers {
	return leftovers{host: h, registry: r.registry}
}

// Create goes on with what an interrupted run made of the resource, or else removes that and runs the resource's Create.
func (r withRecovery[I, O, P]) Create(ctx context.Context, req infer.CreateRequest[I]) (created infer.CreateResponse[O], _ error) {
	h := fleet.Current(ctx)
	creation := beginCreation(h, req.URN)
	defer creation.entry.Abandon() // after a panic
	creation.entry.SetInputs(req.Canonical)

	var adopt adoptFunc
	if adopter, ok := r.CustomResource.(Adopter[I, O]); ok {
		adopt = func(left Leftover) (adopted bool, err error) {
			created, err = adopter.Adopt(ctx, req, left)
			return created.ID != "", err
		}
	}
	err := r.leftoversOn(h).thawGuests(ctx, req.URN)
	if err == nil {
		err = r.leftoversOn(h).recoverResource(ctx, creation, req.Canonical, adopt)
	}
	if err == nil && !creation.adopted {
		created, err = r.CustomResource.Create(context.WithValue(ctx, creationKey{}, creation), req)
	}
	if err == nil || infer.IsPartial(err) {
		cleanup, cancel := CleanupContext(ctx)
		defer cancel()
		claim, claimErr := claimObject(cleanup, h.Host, req.URN, created.ID, creation.takesOver(created.ID))
		if claimErr != nil {
			err = claimErr
		}
		P(&created.Output).stamp().Claim = claim
	}
	return created, creation.end(ctx, err, creation.entry.Finish)
}

// Read erases any entry of the object in the journal, since the engine has it in its state or is importing it.
func (r withRecovery[I, O, P]) Read(ctx context.Context, req infer.ReadRequest[O]) (infer.ReadResponse[O], error) {
	read, err := r.CustomResource.Read(ctx, req)
	if err != nil {
		return read, err
	}
	h, stamp := fleet.Current(ctx), P(&read.State).stamp()
	if read.ID == "" {
		if req.State == nil || P(req.State).stamp().Claim == "" {
			return read, nil
		}
		return read, claims.Delete(ctx, h.Host, claimKey(req.URN, req.ID))
	}
	if req.State != nil {
		stamp.Claim = P(req.State).stamp().Claim
	} else if stamp.Claim, _, err = claims.Get(ctx, h.Host, claimKey(req.URN, read.ID)); err != nil {
		return read, err
	}
	if err := r.leftoversOn(h).thawGuests(ctx, req.URN); err != nil {
		return read, err
	}
	return read, r.leftoversOn(h).keep(ctx, req.URN, read.ID)
}

// Update erases any entry that the resource's creation left in the journal.
func (r withRecovery[I, O, P]) Update(ctx context.Context, req infer.UpdateRequest[I, O]) (updated infer.UpdateResponse[O], err error) {
	if !req.DryRun {
		left := r.leftoversOn(fleet.Current(ctx))
		if err := left.thawGuests(ctx, req.URN); err != nil {
			return updated, err
		}
		if err := left.keep(ctx, req.URN, req.ID); err != nil {
			return updated, err
		}
	}
	updated, err = r.CustomResource.Update(ctx, req)
	if !req.DryRun {
		r.release(ctx, req.State)
	}
	P(&updated.Output).stamp().Claim = P(&req.State).stamp().Claim
	return updated, err
}

// Delete removes the stack's leftovers, and then the object unless a replacement has taken that over.
func (r withRecovery[I, O, P]) Delete(ctx context.Context, req infer.DeleteRequest[O]) error {
	h := fleet.Current(ctx)
	if err := r.leftoversOn(h).keep(ctx, req.URN, req.ID); err != nil {
		return err
	}
	// What an interrupted run left may hold on to this resource, and a destroy creates nothing that would find it.
	if err := r.leftoversOn(h).undoInStack(ctx, req.URN); err != nil {
		return err
	}
	return deleteIfClaimed(ctx, h.Host, req.URN, req.ID, P(&req.State).stamp().Claim, func() error {
		defer r.release(ctx, req.State)
		return r.CustomResource.Delete(ctx, req)
	})
}

// release calls the resource's Release, if it has one. A file that is left over is no reason to fail the operation.
func (r withRecovery[I, O, P]) release(ctx context.Context, earlier O) {
	releaser, ok := r.CustomResource.(Releaser[O])
	if !ok {
		return
	}
	if err := releaser.Release(ctx, earlier); err != nil && ctx.Err() == nil {
		infer.GetLogger(ctx).Warningf("could not clean up after the resource: %v", err)
	}
}
