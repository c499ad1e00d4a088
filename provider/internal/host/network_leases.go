package host

import (
	"context"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// leasePollLife is how long one answer serves further callers.
const leasePollLife = 50 * time.Millisecond

type leasePoll struct {
	done   chan struct{}
	leases []libvirt.NetworkDhcpLease
	err    error
}

// Leases returns a network's DHCP leases. They raise no event, so waiters poll; those on one network share a call.
func (h *Host) Leases(ctx context.Context, networkName string) ([]libvirt.NetworkDhcpLease, error) {
	entry, shared := h.leasePolls.LoadOrStore(networkName, &leasePoll{done: make(chan struct{})})
	poll, _ := entry.(*leasePoll)
	if !shared {
		// The call outlives a caller that gives up, because others may be waiting for it.
		go h.pollLeases(context.WithoutCancel(ctx), networkName, poll)
	}
	select {
	case <-poll.done:
		return slices.Clone(poll.leases), networkError("read the leases of", networkName, poll.err)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (h *Host) pollLeases(ctx context.Context, networkName string, poll *leasePoll) {
	poll.leases, poll.err = Call(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.NetworkDhcpLease, error) {
		network, err := l.NetworkLookupByName(networkName)
		if err != nil {
			return nil, err
		}
		leases, _, err := l.NetworkGetDhcpLeases(network, nil, 1, 0)
		return leases, err
	})
	close(poll.done)
	time.AfterFunc(leasePollLife, func() { h.leasePolls.Delete(networkName) })
}
