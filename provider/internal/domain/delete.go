package domain

import (
	"context"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// Delete shuts the guest down cleanly, since its disks may outlive it, and undefines the domain.
func (Domain) Delete(ctx context.Context, req infer.DeleteRequest[DomainState]) error {
	return deleteDomain(ctx, fleet.Current(ctx).Host, req.ID, req.State, false)
}

func deleteDomain(ctx context.Context, h *host.Host, id string, state DomainState, keepNVRAM bool) error {
	domain, err := state.find(ctx, h, id)
	if err == nil {
		err = removeDomain(ctx, domain, state.DomainArgs, keepNVRAM)
	}
	if host.IsNoDomain(err) {
		return releaseEntriesOf(ctx, h, id, state)
	}
	return err
}

func removeDomain(ctx context.Context, domain host.Domain, known spec.DomainArgs, keepNVRAM bool) error {
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	v, err := readDefinition(ctx, domain, known, false)
	if err != nil {
		return err
	}
	if err := v.readInstance(ctx); err != nil {
		return err
	}
	if err := v.checkDeletion(ctx, known.Name); err != nil {
		return err
	}
	if err := v.noteLeaving(ctx, everyDisk); err != nil {
		return err
	}
	if err := v.shutDown(ctx, known.ShutdownTimeout, true); err != nil {
		return err
	}
	// The entries go first, because the record of them goes with the domain.
	if err := syncEntries(ctx, v.Host(), v.ID(), v.record.Entries, nil); err != nil {
		return err
	}
	kept, err := v.nvramOfOthers(ctx, known.Name)
	if err != nil {
		return err
	}
	if err := v.deleteRetiredNVRAM(ctx, kept); err != nil {
		return err
	}
	if err := v.restoreRetiredTPM(ctx); err != nil {
		return err
	}
	if err := domain.Undefine(ctx, keepNVRAM || virtxml.NVRAMOutlives(v.saved) || slices.Contains(kept, v.nvramPath())); err != nil {
		return err
	}
	return v.awaitGone(ctx, known.ShutdownTimeout)
}

// awaitGone waits until an undefined domain is gone, and shuts it down if it runs. A start that libvirt carries out just
// before the undefine, such as one that Ctrl-C has cut off, would otherwise leave a transient domain.
func (v *vm) awaitGone(ctx context.Context, shutdownTimeout spec.Duration) error {
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("domain %q to go", v.Name), Pending: []string{"present"},
		Look: func(ctx context.Context) (_ waiter.Observation[struct{}], err error) {
			if v.power, err = v.Power(ctx); err == nil {
				err = v.shutDown(ctx, shutdownTimeout, true)
			}
			return waiter.Observation[struct{}]{State: "present", Detail: "it is " + string(v.power)}, err
		},
		Gone: host.IsNotFound, Transient: host.IsConnection, Status: infer.GetLogger(ctx).InfoStatus,
		Hint: "something started or defined it again while it was being deleted",
	})
	return err
}
