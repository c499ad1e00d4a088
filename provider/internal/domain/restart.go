package domain

import (
	"context"
	"errors"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// restart stops the VM and starts its new definition. If libvirt refuses to start that, it starts the old one again.
func (u *update) restart(ctx context.Context) error {
	if err := u.vm.followInstance(ctx); err != nil {
		return err
	}
	if err := u.vm.checkNoDivergedDisk(); err != nil {
		return err
	}
	if err := u.vm.requireNetworks(ctx, virtxml.ModelledInterfaces(u.vm.saved)...); err != nil {
		return err
	}
	if err := u.vm.checkNameFree(ctx, u.vm.record.NewName); err != nil {
		return err
	}
	if err := u.vm.setUnfinished(ctx, true); err != nil {
		return err
	}
	if err := u.vm.shutDown(ctx, u.want.ShutdownTimeout, u.want.ForceStop); err != nil {
		return err
	}
	u.started = true
	err := u.vm.takeNewName(ctx)
	if err == nil {
		err = u.vm.boot(ctx)
	}
	if !host.IsRefusal(err) {
		return err
	}
	if restoreErr := u.restore(context.WithoutCancel(ctx)); restoreErr != nil {
		return fmt.Errorf("%w; and the old definition could not be started either: %w", err, restoreErr)
	}
	// The caller may hand the turn to the next VM of a group, or return an address, so the old guest must be back.
	var readyErr error
	u.seen, readyErr = u.vm.finishStart(ctx, u.before.args)
	return errors.Join(fmt.Errorf("%w; the VM runs again with its old definition, under the name %q", err, u.vm.Name), readyErr)
}

// restore saves and starts the definition that last ran. That is the instance's if changes were deferred, because the
// saved one then holds some that have never run.
func (u *update) restore(ctx context.Context) error {
	def, record := u.before.saved, u.before.record
	if len(u.before.instanceRecord.Pending) > 0 {
		def, record = u.before.instance, record.WithDevicesOf(u.before.instanceRecord)
	}
	record.Unfinished, u.defined = true, false
	// A snapshot or a block job may have moved a disk on since the update began, even while the guest shut down.
	latest, err := u.vm.Saved(ctx)
	if err != nil {
		return err
	}
	restored := virtxml.Definition{XML: def, Record: record}
	restored.TakeImagesOf(u.vm.instanceDefinition())
	restored.TakeImagesOf(virtxml.Definition{XML: latest, Record: u.vm.record})
	// The engine may have deleted the old seed already, and the guest is better off without one than off.
	if record.Seed != nil && u.volumeIsGone(ctx, record.Seed.VolumeID) {
		virtxml.RemoveSeed(def, &record)
	}
	if u.changes.Has("ignition") && u.volumeIsGone(ctx, u.before.args.Ignition) {
		virtxml.RemoveIgnition(def)
	}
	if err := u.vm.define(ctx, def, record); err != nil {
		return err
	}
	return u.vm.start(ctx)
}

// volumeIsGone reports whether libvirt says that it has no volume with this ID. It is false for an empty one.
func (u *update) volumeIsGone(ctx context.Context, id string) bool {
	if id == "" {
		return false
	}
	_, err := storage.VolumeByID(ctx, u.vm.Host(), id)
	return host.IsNotFound(err)
}
