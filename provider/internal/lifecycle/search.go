package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file finds an object that may have moved since its state was written.

// Evidence is what a host must show for an object to count as being there.
type Evidence int

const (
	// Expected is for the host that the object was last seen on.
	Expected Evidence = iota
	// Presence asks for an object with the same identity, which a copy made by hand has too.
	Presence
	// Arrival asks for a record that the provider has moved the object there.
	Arrival
)

// Search looks for one object.
type Search struct {
	// Subject is the object's ID, by which a Transit lists it.
	Subject string
	// Last is the host that it was last seen on, or nil.
	Last *fleet.Host
	// Elsewhere is what another host must show once Last has said that it lacks the object. Until then that is Arrival.
	Elsewhere Evidence
	IsOn      func(context.Context, *fleet.Host, Evidence) (bool, error)
}

// Run returns the host that has the object, or nil if all have said that they lack it. It first finishes or undoes an
// interrupted move of the object, and waits for one that is under way.
func (s Search) Run(ctx context.Context) (*fleet.Host, error) {
	for {
		var inTransit atomic.Pointer[fleet.Host]
		h, err := s.find(ctx, &inTransit)
		source := inTransit.Load()
		if source == nil || err != nil {
			return h, err
		}
		if err := SettleTransits(ctx, source, s.Subject); err != nil {
			return nil, err
		}
	}
}

// find asks the last host, and then the others. A host that has a move of the object on record goes into inTransit.
func (s Search) find(ctx context.Context, inTransit *atomic.Pointer[fleet.Host]) (*fleet.Host, error) {
	asking := func(need Evidence) fleet.Question {
		return func(ctx context.Context, h *fleet.Host) (bool, error) {
			keys, err := transitsOf(ctx, h.Host, s.Subject)
			if err != nil {
				return false, err
			}
			if len(keys) == 0 {
				return s.IsOn(ctx, h, need)
			}
			inTransit.Store(h)
			return true, nil
		}
	}
	need, lastErr := Arrival, error(nil)
	if s.Last != nil {
		var found bool
		if found, lastErr = asking(Expected)(ctx, s.Last); found || (lastErr != nil && !host.IsConnection(lastErr)) {
			return s.Last, lastErr
		}
		if lastErr == nil {
			need = s.Elsewhere
		}
	}
	found, err := fleet.From(ctx).Search(ctx, s.Last, asking(need))
	if found != nil || (err == nil && lastErr == nil) {
		return found, nil
	}
	if lastErr != nil {
		return nil, lastErr
	}
	return nil, fmt.Errorf("the resource is not where it was last seen, and may have moved to a host that does not answer: %w", err)
}

// DomainIsOn reports whether a host has the domain with this UUID or name.
func DomainIsOn(ctx context.Context, h *fleet.Host, reference string, need Evidence) (bool, error) {
	domain, err := h.Domain(ctx, reference)
	if err != nil || need != Arrival {
		return err == nil, host.IgnoreNotFound(err)
	}
	def, err := domain.SavedWithoutPasswords(ctx)
	if err != nil {
		return false, host.IgnoreNotFound(err)
	}
	record, err := virtxml.RecordOf(def)
	if err != nil {
		return false, err
	}
	here, err := h.Identity(ctx)
	return err == nil && record.ArrivedOn == here.UUID, err
}

// domainSearch looks for the domain with this UUID, first where this run has seen it.
func domainSearch(ctx context.Context, id string, last *fleet.Host) Search {
	hosts := fleet.From(ctx)
	return Search{
		Subject: id, Last: cmp.Or(hosts.SeenDomain(id), last), Elsewhere: Presence,
		IsOn: func(ctx context.Context, h *fleet.Host, need Evidence) (bool, error) {
			found, err := DomainIsOn(ctx, h, id, need)
			if found {
				hosts.NoteDomain(id, h)
			}
			return found, err
		},
	}
}

// FindDomain returns the host of the domain that an input gives by UUID or by name. If none has it, that is any host, so
// that the resource's own lookup says so.
func FindDomain(ctx context.Context, input, reference string) (*fleet.Host, error) {
	hosts := fleet.From(ctx)
	if !hosts.HasNamedHosts() {
		return hosts.Default(), nil
	}
	first := hosts.SeenDomain(reference)
	if first == nil {
		found, err := hosts.SearchAll(ctx, nil, func(ctx context.Context, h *fleet.Host) (bool, error) {
			return DomainIsOn(ctx, h, reference, Presence)
		})
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: no host that answers has a domain %q: %w", input, reference, err)
		case len(found) == 0:
			return hosts.Named(hosts.Names()[0])
		case len(found) > 1:
			return nil, fmt.Errorf("%s: both %s and %s have a domain %q; give the id of a Domain, or a UUID that only one of them has",
				input, found[0], found[1], reference)
		}
		first = found[0]
	}
	found, err := domainSearch(ctx, reference, first).Run(ctx)
	return cmp.Or(found, first), err
}

// CutHost splits an ID of the form HOST::ID. A provider without named hosts takes every ID as it is.
func CutHost(ctx context.Context, id string) (name, rest string, found bool) {
	if !fleet.From(ctx).HasNamedHosts() {
		return "", id, false
	}
	return spec.CutHostPrefix(id)
}

// Destination returns the host that a Mover's host input names. That is the current one if the two are one hypervisor.
func Destination(ctx context.Context, name string) (*fleet.Host, error) {
	to, err := NamedHost(ctx, name)
	if err != nil {
		return nil, err
	}
	from := fleet.Current(ctx)
	if same, err := to.SameAs(ctx, from); err != nil || !same {
		return to, err
	}
	return from, nil
}
