package domain

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file moves a domain to another host. It checks, copies, and has the destination take the domain over in one call.
// migration_settle.go then clears the source, or after a failure the destination.

// migration is one move of a locked domain.
type migration struct {
	vm       *vm
	from, to *fleet.Host
	plan     updatePlan
	settings spec.DomainMigration
	work     *migrationWork
	carrier  *storage.Carrier
	transit  *lifecycle.Transit
	// live is set if the guest runs on. A VM that is on and does not move live is shut down first.
	live bool
	// releases end the domain's lock and the hold on its disks. They are called only once the move has settled.
	releases []func()
}

// migrate moves the domain from the request's host to another.
func migrate(ctx context.Context, id string, plan updatePlan, to *fleet.Host) error {
	from := fleet.Current(ctx)
	endTurn, err := fleet.TakeTurn(ctx, from, to)
	if err != nil {
		return err
	}
	defer endTurn()
	m := &migration{from: from, to: to, plan: plan, settings: field.OrDefaults(plan.next.Migration), work: &migrationWork{Domain: id}}
	if m.work.Transfer, err = storage.NewTransfer(ctx, from, to); err != nil {
		return err
	}
	defer func() {
		for _, release := range m.releases {
			release()
		}
	}()
	err = lifecycle.RunTransit(ctx, from.Host, m.work, func(transit *lifecycle.Transit) error {
		m.transit = transit
		return m.run(ctx)
	})
	if err != nil {
		return fmt.Errorf("host: move domain %q to %s: %w", plan.state.Name, to, err)
	}
	return nil
}

// run checks the move, copies the files and hands the domain over.
func (m *migration) run(ctx context.Context) error {
	domain, err := m.from.Domain(ctx, m.work.Domain)
	if host.IsNotFound(err) {
		return lifecycle.NoLongerExists("domain", m.plan.state.Name)
	}
	if err != nil {
		return err
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	m.releases = append(m.releases, unlock)
	m.work.locked = true
	if m.vm, err = readVM(ctx, domain, m.plan.state.DomainArgs, false); err != nil {
		return err
	}
	m.carrier = &storage.Carrier{
		From: m.from, To: m.to, Transfer: &m.work.Transfer, Record: m.transit.Record, Bandwidth: m.settings.Bandwidth.Bytes(),
	}
	if err := m.check(ctx); err != nil {
		return err
	}
	if err := m.begin(ctx); err != nil {
		return err
	}
	if !m.live {
		release, err := m.stopAndHold(ctx)
		if err != nil {
			return err
		}
		m.releases = append(m.releases, release)
	}
	if err := m.carrier.Copy(ctx); err != nil {
		return err
	}
	if err := m.copyStateFiles(ctx); err != nil {
		return err
	}
	if err := m.handOver(ctx); err != nil {
		return err
	}
	m.work.Outcome = arrived
	m.carrier.Warn(ctx)
	return nil
}

// begin records what settling the move must restore or carry over. It then turns autostart off, so that a reboot of the
// source cannot start a second copy.
func (m *migration) begin(ctx context.Context) error {
	v, w := m.vm, m.work
	w.Live, w.Autostart, w.Entries = m.live, v.args.Autostart, v.record.Entries
	w.WasRunning = v.power.On() && (v.power != spec.Paused || !m.live) && m.plan.next.Running
	w.Begun = true
	if err := m.transit.Record(ctx); err != nil || !w.Autostart {
		return err
	}
	return v.SetAutostart(ctx, false)
}

// stopAndHold shuts the VM down if it is on, and keeps it from being started while its disks are copied.
func (m *migration) stopAndHold(ctx context.Context) (release func(), _ error) {
	v, next := m.vm, m.plan.next
	if v.power.On() {
		if err := v.setUnfinished(ctx, next.Running); err != nil {
			return nil, err
		}
		if err := v.shutDown(ctx, next.ShutdownTimeout, next.ForceStop || !next.Running); err != nil {
			return nil, err
		}
		if err := m.carrier.Remeasure(ctx); err != nil {
			return nil, err
		}
	}
	return m.carrier.Hold(ctx)
}

// handOver defines the domain on the destination, or migrates it there live. Once the destination has a definition, the
// domain counts as moved.
func (m *migration) handOver(ctx context.Context) error {
	moves, err := m.work.Relocations(ctx, m.to.Host)
	if err != nil {
		return err
	}
	if err := m.vm.readSaved(ctx); err != nil {
		return err
	}
	saved, live, err := m.definitionsThere(ctx, moves)
	if err != nil {
		return err
	}
	// The copies' keys must be on record before anything can make them the only good ones.
	if err := m.transit.Record(ctx); err != nil {
		return err
	}
	if !m.live {
		err := m.to.KnownDomain(m.vm.UUID, m.vm.Name).Redefine(context.WithoutCancel(ctx), saved)
		m.work.defineCutOff = host.IsConnection(err)
		return err
	}
	return m.migrateLive(ctx, live, saved)
}

// definitionsThere returns the domain's definitions as the destination is to have them. A cold move has no live one.
func (m *migration) definitionsThere(ctx context.Context, moves []virtxml.Relocation) (saved, live virtxml.DomainXML, err error) {
	if saved, err = m.definitionThere(ctx, m.vm.savedXML, m.vm.record, moves); err != nil || !m.live {
		return saved, "", err
	}
	if live, err = m.vm.MigratableXML(ctx); err == nil {
		live, err = m.definitionThere(ctx, live, m.vm.instanceRecord, moves)
	}
	return saved, live, err
}

// definitionThere returns one of the domain's definitions as the destination is to have it.
func (m *migration) definitionThere(
	ctx context.Context, doc virtxml.DomainXML, record virtxml.Record, moves []virtxml.Relocation,
) (virtxml.DomainXML, error) {
	caps, err := m.to.Capabilities(ctx)
	if err != nil {
		return "", err
	}
	doc, err = doc.Edit(func(def *libvirtxml.Domain) error {
		edit := newDomainEdit(ctx, m.to.Host)
		edit.Def, edit.Record = def, record
		nics, err := edit.Reattach(m.plan.next.Interfaces)
		if err != nil {
			return err
		}
		if edit.Record.Entries, err = m.entriesThere(ctx, def, nics); err != nil {
			return err
		}
		edit.Record.ArrivedOn, edit.Record.StaleLeases = m.work.To.Identity.UUID, nil
		edit.Record.NoteIgnition(def)
		return errors.Join(virtxml.FitToHost(def, caps), edit.Record.WriteTo(def))
	})
	if err != nil {
		return "", err
	}
	rehoused, err := virtxml.Rehouse(string(doc), moves)
	return virtxml.DomainXML(rehoused), err
}

// entriesThere plans the DHCP and DNS entries on the destination's networks. A host name keeps the address that it points at.
func (m *migration) entriesThere(
	ctx context.Context, def *libvirtxml.Domain, nics []spec.DomainInterface,
) ([]virtxml.RecordedEntry, error) {
	var had []virtxml.RecordedEntry
	for _, nic := range nics {
		if len(nic.Addresses) == 0 && nic.Hostname != "" {
			had = addressesThere(had, m.vm.record.Entries, virtxml.NetworkOf(def, string(nic.MAC)), nic)
		}
	}
	return plannedEntries(ctx, m.to.Host, def, spec.DomainArgs{Interfaces: nics}, had)
}

func addressesThere(there, here []virtxml.RecordedEntry, network string, nic spec.DomainInterface) []virtxml.RecordedEntry {
	for _, entry := range here {
		if entry.MAC == string(nic.MAC) && network != "" {
			there = append(there, newEntry(network, nic, spec.IP(entry.IP)))
		}
	}
	return there
}

func (m *migration) encrypts() bool { return m.settings.TLS != nil && *m.settings.TLS }

// settingsFor describes a live migration of any domain to the destination.
func (m *migration) settingsFor(ctx context.Context, live virtxml.DomainXML) (host.MigrationSettings, error) {
	address, err := m.to.AddressForMigration(ctx)
	return host.MigrationSettings{To: m.to.Host, Address: address, Live: live, TLS: m.encrypts()}, err
}

func (m *migration) migrateLive(ctx context.Context, live, saved virtxml.DomainXML) error {
	settings, err := m.settingsFor(ctx, live)
	if err != nil {
		return err
	}
	mirrors := m.carrier.Mirrors()
	settings.Disks, settings.RawDisks, settings.OnlyTops, settings.SharesDisks = mirrors.Targets, mirrors.Raw, mirrors.OnBases, mirrors.Shares
	settings.Saved, settings.Paused = saved, m.vm.power == spec.Paused
	settings.BandwidthMiB = m.settings.Bandwidth.Bytes() / spec.MiB
	if settings.MaxDowntime, err = m.maxDowntime(ctx); err != nil {
		return err
	}
	job, err := m.vm.PrepareMigration(ctx, settings)
	if err != nil {
		return explainNoLiveMove(err)
	}
	defer job.Close()
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go watchMigration(sending, m.vm.Domain, stop)
	if err := job.Send(sending); err != nil {
		return err
	}
	stop(nil)
	err = job.Switch(context.WithoutCancel(ctx)) // The guest is paused, and the switch is quicker than an undo.
	if errors.Is(err, host.ErrNotStarted) {
		m.work.Outcome = abandoned
	}
	return err
}

func explainNoLiveMove(err error) error {
	if host.IsRefusal(err) {
		return fmt.Errorf("%w; the VM runs on where it is; mend that, or set migration.mode to \"cold\", which restarts it", err)
	}
	return err
}

// stallLimit is how long a migration may send nothing. QEMU itself would wait on a cut link for as long as TCP does.
const stallLimit = time.Minute

// watchMigration shows a migration's progress until ctx ends, and calls giveUp if there is none. It looks seldom, because each
// look holds up libvirt's own work on the domain.
func watchMigration(ctx context.Context, domain host.Domain, giveUp context.CancelCauseFunc) {
	stalled := time.AfterFunc(stallLimit, func() {
		giveUp(fmt.Errorf("nothing was sent for %s; check the link between the two hosts", stallLimit))
	})
	defer stalled.Stop()
	var throttle atomic.Int32
	show := waiter.ShowProgress("the migration", func(line string) {
		if percent := throttle.Load(); percent > 0 {
			line += fmt.Sprintf("; the guest is throttled by %d%%", percent)
		}
		infer.GetLogger(ctx).InfoStatus(line)
	})
	var sent uint64
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		progress, err := domain.MigrationProgress(context.WithoutCancel(ctx))
		if err != nil || ctx.Err() != nil {
			continue
		}
		if progress.Done != sent {
			sent = progress.Done
			stalled.Reset(stallLimit)
		}
		throttle.Store(progress.ThrottlePercent)
		show(progress.Progress)
	}
}
