package host

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// Rescan makes libvirt notice files that were added or removed behind its back. It waits while the pool is busy.
func (p Pool) Rescan(ctx context.Context) error {
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("libvirt to rescan pool %q", p.Name), Pending: []string{"busy"}, Target: []string{"rescanned"},
		Status: waiter.StatusOf(ctx), Hint: "try again when that has finished",
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			busy, err := p.RescanUnlessBusy(ctx)
			if busy {
				return waiter.Observation[struct{}]{State: "busy", Detail: "a volume in it is being made or wiped"}, nil
			}
			return waiter.Observation[struct{}]{State: "rescanned"}, err
		},
	})
	return err
}

// RescanUnlessBusy is Rescan for a caller that can do with libvirt's last list. libvirt declines while anyone makes or wipes
// a volume in the pool, which can last minutes. Another refusal is no error either: the pool is then stopped, which the next
// call shows, or this user may not rescan it.
func (p Pool) RescanUnlessBusy(ctx context.Context) (busy bool, _ error) {
	err := p.doSlow(ctx, "rescan", func(l *libvirt.Libvirt) error { return l.StoragePoolRefresh(p.StoragePool, 0) })
	if IsRefusal(err) {
		return HasCode(err, libvirt.ErrInternalError), nil
	}
	return false, err
}
