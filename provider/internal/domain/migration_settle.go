package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file ends a move to another host: it finishes one that the destination has taken over, and undoes any other. Every step is
// safe to repeat.

// migrationWork is the record of a domain's move, which its source keeps.
type migrationWork struct {
	storage.Transfer
	Domain string `json:"domain"`
	// Rehearses is set if an empty domain may have been started on either host.
	Rehearses bool `json:"rehearses,omitempty"`
	// Begun is set once the checks have passed. They show that the destination had no such domain.
	Begun bool `json:"begun,omitempty"`
	Live  bool `json:"live,omitempty"`
	// WasRunning, Autostart and Entries are as the source had them.
	WasRunning bool                    `json:"wasRunning,omitempty"`
	Autostart  bool                    `json:"autostart,omitempty"`
	Entries    []virtxml.RecordedEntry `json:"entries,omitempty"`
	StateFiles []stateFiles            `json:"stateFiles,omitempty"`
	// Outcome is recorded before anything is deleted, and never changes.
	Outcome outcome `json:"outcome,omitempty"`

	// locked is set in the process that holds the domain's lock already.
	locked bool
	// defineCutOff is set in the process whose definition on the destination got no answer, and so may yet be made.
	defineCutOff bool
}

// outcome is which host a domain belongs on.
type outcome string

const (
	arrived   outcome = "arrived"
	abandoned outcome = "abandoned"
)

func (*migrationWork) Kind() string { return "migration" }

func (*migrationWork) CreatedID() string { return "" }

// Subjects lists the domain and its volumes.
func (w *migrationWork) Subjects() []string { return append(w.Transfer.Subjects(), w.Domain) }

func (w *migrationWork) rehearsalToken() string { return w.Token + " rehearsal" }

// side is what one host has of a domain that was moving.
type side struct {
	defined bool // It has a saved definition.
	power   spec.PowerState
}

// runs reports whether the guest may be executing, or could go on by itself.
func (s side) runs() bool { return s.power.On() && s.power != spec.Paused }

// migrationFacts is what shows of a move once no QEMU is receiving it any more.
type migrationFacts struct {
	recorded            outcome
	live                bool
	source, destination side
}

var (
	errOnBoth = errors.New("both hosts have the domain, and it has run on the source since; force off and undefine the copy that " +
		"is to go, and update again")
	errOnNeither = errors.New("neither host has the domain any more, so nothing shows which has its newer data")
)

// verdict decides which host the domain belongs on. libvirt saves the definition on the destination before it lets the guest
// run there. So without that definition the guest has never run there, and with it the guest may have.
func (f migrationFacts) verdict() (outcome, error) {
	sourceWentOn := f.source.runs() || (!f.live && f.source.power.On())
	switch {
	case f.recorded == abandoned && f.destination.defined && (f.destination.power.On() || !f.source.defined):
		return "", errOnBoth
	case f.recorded == abandoned:
		return abandoned, nil
	case (f.recorded == arrived || f.destination.defined) && sourceWentOn:
		return "", errOnBoth
	case f.destination.defined:
		return arrived, nil
	case !f.source.defined && !f.source.power.On():
		return "", errOnNeither
	case f.recorded == arrived:
		return "", errors.New("the domain has arrived, but is gone from the destination; define it there again")
	default:
		return abandoned, nil
	}
}

// settling finishes or undoes one migrationWork, with the domain's handle on each host.
type settling struct {
	*migrationWork
	source, destination host.Domain
	facts               migrationFacts
}

// Undo leaves the domain on one host.
func (w *migrationWork) Undo(ctx context.Context, from *host.Host) error {
	hosts := fleet.From(ctx)
	to, err := hosts.Resolve(ctx, w.To)
	if err != nil {
		return err
	}
	if err := w.removeHelpers(ctx, from, to.Host); err != nil {
		return err
	}
	if !w.Begun {
		return w.Abandon(ctx, from, to.Host)
	}
	id, _ := host.ParseUUID(w.Domain)
	s := settling{migrationWork: w, source: from.KnownDomain(id, w.Domain), destination: to.KnownDomain(id, w.Domain)}
	if !w.locked {
		unlock, err := s.source.Lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if err := s.decide(ctx); err != nil {
		return err
	}
	if w.Outcome == abandoned {
		return s.abandon(ctx)
	}
	hosts.NoteDomain(w.Domain, to)
	return s.finish(ctx)
}

func (w *migrationWork) removeHelpers(ctx context.Context, from, to *host.Host) error {
	return errors.Join(
		w.endRehearsal(ctx, from, to), storage.RemoveHelper(ctx, to, w.Token),
		storage.RemoveDirectoryPool(ctx, from, w.Token), storage.RemoveDirectoryPool(ctx, to, w.Token),
	)
}

func (w *migrationWork) endRehearsal(ctx context.Context, from, to *host.Host) error {
	if !w.Rehearses {
		return nil
	}
	if err := errors.Join(storage.StopHelper(ctx, from, w.rehearsalToken()), storage.StopHelper(ctx, to, w.rehearsalToken())); err != nil {
		return err
	}
	w.Rehearses = false
	return nil
}

// decide looks at both hosts, works out which one the domain belongs on, and records that outcome.
func (s *settling) decide(ctx context.Context) (err error) {
	s.facts = migrationFacts{recorded: s.Outcome, live: s.Live}
	if err := s.endReceiving(ctx); err != nil {
		return err
	}
	if s.facts.destination, err = sideOf(ctx, s.destination); err != nil {
		return err
	}
	if s.facts.source, err = sideOf(ctx, s.source); err != nil {
		return err
	}
	if s.defineCutOff && !s.facts.destination.defined {
		return lifecycle.ErrUnsettled
	}
	verdict, err := s.facts.verdict()
	if err != nil {
		return fmt.Errorf("domain %s, which was moving to %s: %w", s.Domain, s.To, err)
	}
	s.Outcome = verdict
	return lifecycle.RecordTransit(ctx)
}

func sideOf(ctx context.Context, domain host.Domain) (side, error) {
	defined, err := domain.Persistent(ctx)
	var power spec.PowerState
	if err == nil {
		power, err = domain.Power(ctx)
	}
	if err != nil {
		return side{power: spec.ShutOff}, host.IgnoreNotFound(err)
	}
	return side{defined: defined, power: power}, nil
}

// receivingGrace is how long the destination gets to finish a switch, or to notice that its client has gone.
const receivingGrace = 10 * time.Second

// endReceiving waits until the destination has no QEMU that is receiving the domain, and ends one that goes on waiting. One that
// has a definition is in the middle of the switch, and is left to finish that.
func (s *settling) endReceiving(ctx context.Context) error {
	if !s.Live {
		return nil
	}
	since := time.Now()
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: "the destination to end the migration", Pending: []string{"receiving"}, Target: []string{"ended"},
		Gone: host.IsNotFound, Status: infer.GetLogger(ctx).InfoStatus, Timeout: 2 * time.Minute,
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			receiving := waiter.Observation[struct{}]{State: "receiving"}
			paused, err := s.destination.PausedForMigration(ctx)
			if err != nil {
				return receiving, err
			}
			switch there, err := sideOf(ctx, s.destination); {
			case err != nil || (there.defined && !paused):
				return waiter.Observation[struct{}]{State: "ended"}, err
			case !there.defined && there.runs():
				return receiving, errors.New("the destination runs the domain without a definition; define it there, or force it off")
			case !there.defined && time.Since(since) > receivingGrace:
				return receiving, s.destination.ForceOff(ctx)
			default:
				return receiving, nil
			}
		},
	})
	return err
}

// abandon lets the source go on, and clears the destination.
func (s *settling) abandon(ctx context.Context) error {
	from, to := s.source.Host(), s.destination.Host()
	if err := s.Unhold(ctx, from); err != nil {
		return err
	}
	if s.facts.destination.defined {
		if err := s.destination.UndefineKeepingState(ctx, s.sharesTPM()); err != nil {
			return err
		}
	}
	if err := host.IgnoreNotFound(s.restoreSource(ctx)); err != nil {
		return err
	}
	for _, files := range s.StateFiles {
		if files.Shared {
			continue
		}
		if err := files.remove(ctx, to, s.Token); err != nil {
			return err
		}
	}
	return s.Abandon(ctx, from, to)
}

func (w *migrationWork) sharesTPM() bool {
	return slices.ContainsFunc(w.StateFiles, func(files stateFiles) bool { return files.isTPM() && files.Shared })
}

// restoreSource gives the domain its autostart back, and lets a guest run again that the move has paused or shut down.
func (s *settling) restoreSource(ctx context.Context) error {
	if s.Autostart {
		if err := s.source.SetAutostart(ctx, true); err != nil {
			return err
		}
	}
	if s.Live {
		return s.resumeSource(ctx)
	}
	v, err := readVM(ctx, s.source, spec.DomainArgs{}, false)
	if err != nil || !s.WasRunning || !v.record.Unfinished {
		return err
	}
	if !v.power.On() {
		if err := v.start(ctx); err != nil {
			return err
		}
	}
	return v.setUnfinished(ctx, false)
}

func (s *settling) resumeSource(ctx context.Context) error {
	if !s.facts.source.power.On() {
		return nil
	}
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: "the source to end the migration", Pending: []string{"sending"}, Target: []string{"ended"},
		Transient: func(err error) bool { return host.IsRefusal(err) && !host.IsNotFound(err) },
		Status:    infer.GetLogger(ctx).InfoStatus, Timeout: 30 * time.Second,
		Hint: "QEMU may be waiting on a cut link, and ends the migration once that is back",
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			if progress, err := s.source.MigrationProgress(ctx); err != nil || !progress.Running {
				return waiter.Observation[struct{}]{State: "ended"}, err
			}
			return waiter.Observation[struct{}]{State: "sending"}, s.source.AbortJob(ctx)
		},
	})
	if err != nil {
		return err
	}
	if paused, err := s.source.PausedForMigration(ctx); err != nil || !paused || !s.WasRunning {
		return err
	}
	return s.source.Wake(ctx, spec.Paused)
}

// finish gives the destination what libvirt does not carry, and then clears the source.
func (s *settling) finish(ctx context.Context) error {
	from, to := s.source.Host(), s.destination.Host()
	if s.facts.source.power.On() {
		if err := host.IgnoreNotFound(s.source.ForceOff(ctx)); err != nil {
			return err
		}
	}
	if err := s.Arrive(ctx, to); err != nil {
		return err
	}
	if err := s.completeDestination(ctx); err != nil {
		return err
	}
	if err := syncEntries(ctx, from, s.Domain, s.Entries, nil); err != nil {
		return err
	}
	if s.facts.source.defined {
		if err := host.IgnoreNotFound(s.source.UndefineKeepingState(ctx, s.sharesTPM())); err != nil {
			return err
		}
	}
	for _, files := range s.StateFiles {
		if files.Shared || files.Kept {
			continue
		}
		if err := files.remove(ctx, from, s.Token); err != nil {
			return err
		}
	}
	return s.Leave(ctx, from)
}

// completeDestination adds the domain's snapshots, its DHCP and DNS entries, and its autostart.
func (s *settling) completeDestination(ctx context.Context) error {
	to := s.destination.Host()
	if s.facts.source.defined && !s.Live {
		moves, err := s.Relocations(ctx, to)
		if err != nil {
			return err
		}
		edit := func(doc string) (string, error) { return virtxml.Rehouse(doc, moves) }
		if err := s.source.CopySnapshotsTo(ctx, s.destination, edit); err != nil {
			return err
		}
	}
	def, err := s.destination.Saved(ctx)
	if err != nil {
		return err
	}
	record, err := virtxml.RecordOf(def)
	if err != nil {
		return err
	}
	if err := syncEntries(ctx, to, s.Domain, nil, record.Entries); err != nil || !s.Autostart {
		return err
	}
	return s.destination.SetAutostart(ctx, true)
}
