package domain

import (
	"context"
	"errors"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// revertWork is a revert under way. It holds what the domain is to have afterwards, which the revert itself takes away.
type revertWork struct {
	Domain string `json:"domain"`
	// Token names the helper through which the disks go back.
	Token   string `json:"token"`
	Running bool   `json:"running,omitempty"`
	// Sizes has the capacity of each reverted disk, by target. A revert gives a disk its earlier size too.
	Sizes map[string]uint64 `json:"sizes,omitempty"`
}

func (*revertWork) Kind() string { return "revert" }

func (*revertWork) CreatedID() string { return "" }

// Undo gives the domain back its power state and the sizes of its disks, however far the revert has come.
func (w *revertWork) Undo(ctx context.Context, h *host.Host) error {
	return host.IgnoreNotFound(errors.Join(storage.RemoveHelper(ctx, h, w.Token),
		withLockedVM(ctx, h, w.Domain, func(v *vm) error { return w.restore(ctx, v) })))
}

// restore grows the disks back, and starts a VM that is to run.
func (w *revertWork) restore(ctx context.Context, v *vm) error {
	for target, bytes := range w.Sizes {
		if err := v.growBack(ctx, target, bytes); err != nil {
			return err
		}
	}
	switch {
	case !w.Running || v.power.On():
		return nil
	case v.record.Version == 0:
		return v.Start(ctx) // It gets no record, since no Domain has it.
	default:
		return v.start(ctx)
	}
}

func (v *vm) growBack(ctx context.Context, target string, bytes uint64) error {
	disk := virtxml.DiskAt(v.saved, target)
	if disk == nil {
		return nil
	}
	size, err := v.DiskSize(ctx, target)
	if err != nil || size.Capacity >= bytes {
		return err
	}
	if v.power != spec.ShutOff {
		return v.GrowLiveDisk(ctx, target, bytes)
	}
	volume, err := storage.VolumeAt(ctx, v.Host(), virtxml.SourceKey(disk.Source))
	if err != nil || volume.Key == "" {
		return err
	}
	if _, err := volume.Definition(ctx); err != nil { // libvirt reads the new size only then.
		return err
	}
	return volume.Grow(ctx, bytes)
}
