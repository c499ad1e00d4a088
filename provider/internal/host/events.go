package host

import (
	"context"
	"sync"

	"github.com/digitalocean/go-libvirt"
)

// domainEvents fans the events of one connection out to the waiters of each domain.
type domainEvents struct {
	mu       sync.Mutex
	source   *connection
	watchers map[chan struct{}]libvirt.UUID
}

// Watch signals wake when the domain changes state, its agent connects or leaves, or a device comes or goes.
// Events can be lost, so they only spare a waiter the rest of its pause between polls.
// Watching lasts until stop is called or ctx ends.
func (d Domain) Watch(ctx context.Context) (wake <-chan struct{}, stop func()) {
	e := &d.host.events
	signal := make(chan struct{}, 1)

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watchers == nil {
		e.watchers = map[chan struct{}]libvirt.UUID{}
	}
	e.watchers[signal] = d.UUID
	if e.source == nil || !e.source.alive() {
		e.source = d.host.connect()
		go e.subscribe(e.source)
	}

	ctx, stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.watchers, signal)
	})
	return signal, stop
}

func (e *domainEvents) subscribe(c *connection) {
	// A failure needs no report: the waiter's own polls meet the same one.
	_, _ = c.run(c.life, func(l *libvirt.Libvirt) error {
		for _, kind := range []libvirt.DomainEventID{
			libvirt.DomainEventIDLifecycle, libvirt.DomainEventIDAgentLifecycle, libvirt.DomainEventIDDeviceAdded,
			libvirt.DomainEventIDDeviceRemoved, libvirt.DomainEventIDDeviceRemovalFailed,
		} {
			e.subscribeTo(l, kind)
		}
		return nil
	})
}

// subscribeTo forwards one kind of event until the socket has closed. Ending the subscription sooner takes a call, which can
// crash libvirt 9.0 while the socket closes. go-libvirt does not itself end one that is made just as the socket closes.
func (e *domainEvents) subscribeTo(l *libvirt.Libvirt, kind libvirt.DomainEventID) {
	ctx, end := context.WithCancel(context.Background())
	events, err := l.SubscribeEvents(ctx, kind, nil)
	if err != nil {
		end()
		return
	}
	go e.forward(events)
	go func() {
		<-l.Disconnected()
		end()
	}()
}

func (e *domainEvents) forward(events <-chan any) {
	for event := range events {
		switch event := event.(type) {
		case *libvirt.DomainEventCallbackLifecycleMsg:
			e.wake(event.Msg.Dom.UUID)
		case *libvirt.DomainEventCallbackAgentLifecycleMsg:
			e.wake(event.Dom.UUID)
		case *libvirt.DomainEventCallbackDeviceAddedMsg:
			e.wake(event.Dom.UUID)
		case *libvirt.DomainEventCallbackDeviceRemovedMsg:
			e.wake(event.Msg.Dom.UUID)
		case *libvirt.DomainEventCallbackDeviceRemovalFailedMsg:
			e.wake(event.Dom.UUID)
		}
	}
}

func (e *domainEvents) wake(id libvirt.UUID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for signal, watched := range e.watchers {
		if watched != id {
			continue
		}
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
