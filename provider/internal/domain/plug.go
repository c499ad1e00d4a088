package domain

import (
	"context"
	"fmt"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// awaitLive waits until done holds for a running domain.
func awaitLive(
	ctx context.Context, domain host.Domain, what string, timeout time.Duration,
	done func(context.Context, *libvirtxml.Domain) (bool, error),
) error {
	wake, stop := domain.Watch(ctx)
	defer stop()
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What:    fmt.Sprintf("domain %q %s", domain.Name, what),
		Pending: []string{"not yet"}, Target: []string{"done"},
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			live, err := domain.Live(ctx)
			// A guest that has powered off has its saved definition, so there is nothing left to wait for.
			finished := err == nil && !virtxml.IsLive(live)
			if err == nil && !finished {
				finished, err = done(ctx, live)
			}
			if finished {
				return waiter.Observation[struct{}]{State: "done"}, err
			}
			return waiter.Observation[struct{}]{State: "not yet", Detail: "the guest has not responded"}, err
		},
		Transient: host.IsConnection, Wake: wake, Timeout: timeout, Status: infer.GetLogger(ctx).InfoStatus,
		Hint: "check that the guest is running and supports hot-plug",
	})
	return err
}

// plug adds a device to the running VM. It tries the device's saved address first, so that the guest finds it in the
// same place after a restart, and then any address, since the running VM may lack that slot or have something else in
// it.
func plug(ctx context.Context, domain host.Domain, device host.Device, address **libvirtxml.DomainAddress) error {
	err := domain.Attach(ctx, device, host.InLive)
	if host.IsRefusal(err) && *address != nil && (*address).PCI != nil {
		*address = nil
		return domain.Attach(ctx, device, host.InLive)
	}
	return err
}

// plugDisk adds a disk to the running VM, after the controller that it needs.
func plugDisk(ctx context.Context, domain host.Domain, disk libvirtxml.DomainDisk) error {
	if bus := spec.Token(disk.Target.Bus); bus == spec.BusSCSI {
		live, err := domain.Live(ctx)
		if err != nil {
			return err
		}
		if controller := virtxml.MissingController(live, bus); controller != nil {
			if err := domain.Attach(ctx, controller, host.InLive); err != nil {
				return err
			}
		}
	}
	disk.Boot = nil
	return plug(ctx, domain, &disk, &disk.Address)
}

// unplug removes from the running VM the device that find returns, until that returns nil. It repeats its request,
// because a guest that is booting or busy drops it.
func unplug(ctx context.Context, domain host.Domain, name string, timeout time.Duration, find func(*libvirtxml.Domain) host.Device) error {
	return awaitLive(ctx, domain, "to release "+name, timeout, func(ctx context.Context, live *libvirtxml.Domain) (bool, error) {
		device := find(live)
		if device == nil {
			return true, nil
		}
		err := domain.Detach(ctx, device, host.InLive)
		// These say that an earlier request is still under way, or has just succeeded.
		if host.HasCode(err, host.CodeInternalError, host.CodeOperationFailed, host.CodeOperationTimeout, host.CodeDeviceMissing) {
			err = nil
		}
		return false, err
	})
}

// unplugDisk removes the disk that is at target now, and never one that takes its place meanwhile. A snapshot that is laid
// over it is still that disk.
func unplugDisk(ctx context.Context, domain host.Domain, target string, timeout time.Duration) error {
	var leaving *virtxml.RecordedDisk
	return unplug(ctx, domain, "disk "+target, timeout, func(live *libvirtxml.Domain) host.Device {
		disk := virtxml.DiskAt(live, target)
		if disk != nil && leaving == nil {
			leaving = &virtxml.RecordedDisk{Target: target, Source: virtxml.SourceKey(disk.Source)}
		}
		if disk == nil || leaving.In(live) == nil {
			return nil
		}
		return disk
	})
}
