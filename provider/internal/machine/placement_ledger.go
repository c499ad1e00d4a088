package machine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
)

// This file keeps the figures that a run's placements choose by, so that they count each other.

// placementNotes are on the chosen host, by placementKey. They tell a later run where the members of a group are, and what a
// drain has to find room for.
var placementNotes = note.Kind[placementNote]{Name: "placement", Purpose: "pulumi-libvirt-native has chosen this host for a Placement"}

type placementNote struct {
	URN   string `json:"urn"`
	Token string `json:"token"`
	demand
}

func noteOf(urn string, state PlacementState) placementNote {
	asked := demand{Hosts: state.Hosts, MemoryBytes: state.Memory.Bytes(), VCPUs: state.VCPUs, Group: state.SpreadGroup}
	return placementNote{URN: urn, Token: state.Token, demand: asked}
}

// stackPrefix begins the keys of one stack's placements. Two stacks can have the same names, but not the same provider resource.
func stackPrefix(ctx context.Context, urn string) string {
	parts := strings.SplitN(urn, "::", 3)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", fleet.From(ctx).Run.ProviderID, parts[:min(2, len(parts))]))
	return fmt.Sprintf("%x ", sum[:8])
}

func placementKey(ctx context.Context, urn string) string { return stackPrefix(ctx, urn) + urn }

// ledger has each host as this run first found it, and what the run has placed since. Measuring again would count a VM twice.
type ledger struct {
	mu         concurrent.Mutex
	candidates map[string]*candidate
	// noted has the stack's notes on each host that has answered, as they were found.
	noted map[string]map[string]placementNote
	// reserved is nil until a drain has found room for all.
	reserved map[string]reservation
}

func ledgerOf(ctx context.Context) *ledger { return host.Local[ledger](fleet.From(ctx).Default().Host) }

// place chooses a host for a placement that is new, or is leaving the named one, and notes it there.
func (l *ledger) place(ctx context.Context, placed placementNote, leaving string) (string, error) {
	unlock, err := l.mu.Lock(ctx, "the placements")
	if err != nil {
		return "", err
	}
	defer unlock()
	hosts, key := fleet.From(ctx), placementKey(ctx, placed.URN)
	needed := placed.Hosts
	if len(needed) == 0 || leaving != "" {
		needed = hosts.Names()
	}
	candidates, err := l.survey(ctx, placed.URN, needed)
	if err != nil {
		return "", err
	}
	if from, _ := hosts.Named(leaving); leaving != "" && from != nil && from.Drain {
		if err := l.reserveForDrain(hosts, candidates, key, placed); err != nil {
			return "", err
		}
	}
	if r, has := l.reserved[key]; has {
		r.on.giveBack(key, r.demand)
		delete(l.reserved, key)
	}
	chosen, err := choose(candidates, key, placed.demand)
	if err != nil {
		return "", err
	}
	warnOfChoice(ctx, candidates, chosen, key, placed.demand)
	chosen.take(key, placed.demand)
	return chosen.name, l.record(ctx, key, placed, chosen.name)
}

func warnOfChoice(ctx context.Context, candidates []*candidate, chosen *candidate, key string, d demand) {
	for _, c := range candidates {
		if h, _ := fleet.From(ctx).Named(c.name); c.unavailable != "" && !h.Drain && d.allows(c.name) {
			infer.GetLogger(ctx).Warningf("host %s, and so is not chosen", c)
		}
	}
	if chosen.members(key, d.Group) > 0 {
		infer.GetLogger(ctx).Warningf("spreadGroup: %s has a member of %q already, but no other host with room has fewer",
			fleet.Label(chosen.name), d.Group)
	}
}

// reserveForDrain finds room for all the stack's placements on draining hosts before the first of them goes, so that a drain which
// cannot end moves nothing.
func (l *ledger) reserveForDrain(hosts *fleet.Fleet, candidates []*candidate, key string, placed placementNote) error {
	if l.reserved != nil {
		return nil
	}
	notes, demands := map[string]placementNote{}, map[string]demand{}
	for name, found := range l.noted {
		if h, _ := hosts.Named(name); h.Drain {
			for other, noted := range found {
				notes[other], demands[other] = noted, noted.demand
			}
		}
	}
	notes[key], demands[key] = placed, placed.demand
	reserved, unplaced, err := reserveAll(candidates, demands)
	if err != nil {
		urn := notes[unplaced].URN
		return fmt.Errorf("the drain moves nothing, because it cannot place %q along with the %d others: %w",
			urn[strings.LastIndex(urn, "::")+2:], len(demands)-1, err)
	}
	l.reserved = reserved
	return nil
}

// record writes the placement's note on its host, and erases it on any other.
func (l *ledger) record(ctx context.Context, key string, placed placementNote, chosen string) error {
	for _, name := range fleet.From(ctx).Names() {
		h, _ := fleet.From(ctx).Named(name)
		if _, has := l.noted[name][key]; has && name != chosen {
			delete(l.candidates[name].groups, key)
			delete(l.noted[name], key)
			if err := placementNotes.Delete(ctx, h.Host, key); err != nil {
				return err
			}
		}
	}
	h, _ := fleet.From(ctx).Named(chosen)
	return placementNotes.Put(ctx, h.Host, key, placed)
}

// survey returns the candidates with these names, and first measures those that this run has not.
func (l *ledger) survey(ctx context.Context, urn string, names []string) (candidates []*candidate, _ error) {
	if l.candidates == nil {
		l.candidates, l.noted = map[string]*candidate{}, map[string]map[string]placementNote{}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	unmeasured := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return l.candidates[name] != nil })
	surveys, err := concurrent.Map(unmeasured, max(len(unmeasured), 1), func(name string) (surveyed, error) {
		h, err := fleet.From(ctx).Named(name)
		if err != nil {
			return surveyed{}, err
		}
		found, err := measure(ctx, h, stackPrefix(ctx, urn))
		if host.IsConnection(err) {
			return surveyed{candidate: &candidate{name: name, unavailable: fmt.Sprintf("does not answer (%v)", err)}}, nil
		}
		return found, err
	})
	if err != nil {
		return nil, err
	}
	for _, found := range surveys {
		l.candidates[found.name], l.noted[found.name] = found.candidate, found.notes
	}
	for _, name := range names {
		candidates = append(candidates, l.candidates[name])
	}
	return candidates, nil
}

type surveyed struct {
	*candidate
	notes map[string]placementNote
}

func measure(ctx context.Context, h *fleet.Host, prefix string) (surveyed, error) {
	found := surveyed{candidate: &candidate{name: h.Name, groups: map[string]string{}}, notes: map[string]placementNote{}}
	notes, err := placementNotes.List(ctx, h.Host)
	if err != nil {
		return found, err
	}
	for key, noted := range notes {
		if strings.HasPrefix(key, prefix) {
			found.notes[key], found.groups[key] = noted, noted.Group
		}
	}
	if h.Drain {
		found.unavailable = "is draining"
		return found, nil
	}
	node, err := h.Node(ctx)
	if err != nil {
		return found, err
	}
	committed, err := h.Commitment(ctx)
	found.cpus, found.memoryBytes = node.CPUs, node.MemoryBytes
	found.committedBytes, found.stoppedBytes = committed.RunningBytes, committed.StoppedBytes
	return found, err
}
