package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// This file finds a host: by its name, by what a state or a note says of it, or by asking each.

type hostKey struct{}

// On returns a context whose request is about an object on this host.
func On(ctx context.Context, h *Host) context.Context { return context.WithValue(ctx, hostKey{}, h) }

// Current returns the host that the request's object is on, or is to be created on.
func Current(ctx context.Context) *Host {
	if h, chosen := ctx.Value(hostKey{}).(*Host); chosen {
		return h
	}
	return From(ctx).Default()
}

// Names lists the keys of the provider's hosts, sorted.
func (f *Fleet) Names() []string { return slices.Sorted(maps.Keys(f.named)) }

// HasNamedHosts reports whether the provider has any host but that of its uri. Without one, nothing is ever searched for.
func (f *Fleet) HasNamedHosts() bool { return len(f.named) > 0 }

// Named returns the host that a host input names. An empty one stands for that of the provider's uri.
func (f *Fleet) Named(name string) (*Host, error) {
	h, known := f.named[name]
	switch {
	case name == "":
		return f.defaultHost, nil
	case known:
		return h, nil
	case f.HasNamedHosts():
		return nil, fmt.Errorf("the provider's hosts has no %q; add it there, or use one of: %s", name, strings.Join(f.Names(), ", "))
	default:
		return nil, fmt.Errorf("the provider has no hosts; add one with `pulumi config set --path 'libvirt-native:hosts[%q].uri' URI`", name)
	}
}

// all lists the named hosts, and last that of the provider's uri.
func (f *Fleet) all() (hosts []*Host) {
	for _, name := range f.Names() {
		hosts = append(hosts, f.named[name])
	}
	return append(hosts, f.defaultHost)
}

// Last returns the host that an object was last seen on, under this name and with this identity, which may be nil. The
// address counts before the name, which a program may have changed since. It returns nil if neither leads to a host.
func (f *Fleet) Last(name string, seen *Identity) *Host {
	named, _ := f.Named(name)
	if seen == nil {
		return named
	}
	for _, h := range append([]*Host{named}, f.all()...) {
		if h != nil && seen.SharesAddress(h.Configured()) {
			return h
		}
	}
	return named
}

// Reference names a host in a note, for a later run whose settings may call it something else.
type Reference struct {
	Name     string   `json:"name,omitempty"`
	Identity Identity `json:"identity"`
}

func (r Reference) String() string { return Label(r.Name) }

// Reference describes the host for a note.
func (h *Host) Reference(ctx context.Context) (Reference, error) {
	identity, err := h.Identity(ctx)
	return Reference{Name: h.Name, Identity: identity}, err
}

// Is reports whether the host is the hypervisor that was once seen with this identity. It connects.
func (h *Host) Is(ctx context.Context, seen Identity) (bool, error) {
	here, err := h.Identity(ctx)
	return err == nil && seen.MayBe(here), err
}

// SameAs reports whether two hosts are one hypervisor. It connects to both, unless they are the same entry.
func (h *Host) SameAs(ctx context.Context, other *Host) (bool, error) {
	if h == other {
		return true, nil
	}
	identity, err := other.Identity(ctx)
	if err != nil {
		return false, err
	}
	return h.Is(ctx, identity)
}

// ErrNoSuchHost says that a note names a host which the provider does not have.
var ErrNoSuchHost = errors.New("none of the provider's hosts is")

// Resolve returns the host that a note names.
func (f *Fleet) Resolve(ctx context.Context, r Reference) (*Host, error) {
	isIt := func(ctx context.Context, h *Host) (bool, error) { return h.Is(ctx, r.Identity) }
	likely := f.Last(r.Name, &r.Identity)
	if likely != nil {
		if same, err := isIt(ctx, likely); same || err != nil {
			return likely, err
		}
	}
	found, err := f.Search(ctx, likely, isIt)
	if found == nil && err == nil {
		err = fmt.Errorf("%w %s (%s, UUID %s); add it to hosts", ErrNoSuchHost, r, r.Identity.Hostname, r.Identity.UUID)
	}
	return found, err
}

// Question asks one host whether it has something.
type Question func(context.Context, *Host) (bool, error)

type answer struct {
	host *Host
	yes  bool
	err  error
}

// ask puts a question to every host but one, at once. A failure of the default host counts as a no unless the provider's uri
// names it, because this machine need not be a hypervisor.
func (f *Fleet) ask(ctx context.Context, except *Host, question Question) (answers chan answer, count int) {
	hosts := slices.DeleteFunc(f.all(), func(h *Host) bool { return h == except })
	answers = make(chan answer, len(hosts))
	for _, h := range hosts {
		go func() {
			yes, err := question(ctx, h)
			if !h.fromConfig && ctx.Err() == nil {
				err = nil
			}
			answers <- answer{host: h, yes: yes && err == nil, err: err}
		}()
	}
	return answers, len(hosts)
}

// Search returns the first host that answers yes, without waiting for any that is down. It returns none and no error
// only if every host has said no. except may be nil.
func (f *Fleet) Search(ctx context.Context, except *Host, question Question) (*Host, error) {
	var errs []error
	var fallback *Host
	answers, count := f.ask(ctx, except, question)
	for range count {
		switch said := <-answers; {
		case said.yes && said.host.fromConfig:
			return said.host, nil
		case said.yes:
			fallback = said.host // A named host may be the same hypervisor, and is the better name for it.
		default:
			errs = append(errs, said.err)
		}
	}
	if fallback != nil {
		return fallback, nil
	}
	return nil, errors.Join(errs...)
}

// SearchAll returns one host for each hypervisor that answers yes. Hosts that fail are an error only if there is none.
func (f *Fleet) SearchAll(ctx context.Context, except *Host, question Question) (found []*Host, _ error) {
	var errs []error
	yes := map[*Host]bool{}
	answers, count := f.ask(ctx, except, question)
	for range count {
		said := <-answers
		yes[said.host], errs = said.yes, append(errs, said.err)
	}
	for _, h := range f.all() {
		isAlias := func(other *Host) bool {
			same, _ := h.SameAs(ctx, other) // Both have just answered.
			return same
		}
		if yes[h] && !slices.ContainsFunc(found, isAlias) {
			found = append(found, h)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	return nil, errors.Join(errs...)
}

// NoteDomain says that this run has seen a domain on a host, under a UUID or a name. It only tells a search where to begin.
func (f *Fleet) NoteDomain(reference string, h *Host) { f.domains.Store(strings.ToLower(reference), h) }

// SeenDomain returns the host that NoteDomain was last given for a domain, or nil.
func (f *Fleet) SeenDomain(reference string) *Host {
	seen, _ := f.domains.Load(strings.ToLower(reference))
	h, _ := seen.(*Host)
	return h
}

// TakeTurn waits until this run has no other move to or from either host. It takes the two in the order of their names, so
// that moves in opposite directions cannot wait for each other.
func TakeTurn(ctx context.Context, from, to *Host) (end func(), _ error) {
	if to.Name < from.Name {
		from, to = to, from
	}
	infer.GetLogger(ctx).InfoStatus("waiting for a turn to move")
	endFirst, err := from.moving.Lock(ctx, from.String())
	if err != nil {
		return nil, err
	}
	endSecond, err := to.moving.Lock(ctx, to.String())
	if err != nil {
		endFirst()
		return nil, err
	}
	return func() { endSecond(); endFirst() }, nil
}
