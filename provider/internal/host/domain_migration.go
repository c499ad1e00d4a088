package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file drives libvirt's live migration from the client, so that the two daemons never talk. Only QEMU connects, from the
// source to the destination.

// MigrationSettings describes one live migration.
type MigrationSettings struct {
	To *Host
	// Address is the destination's name or IP address, as the source's QEMU reaches it.
	Address string
	// Live and Saved are the definitions for the destination. Without Saved, the source keeps its own.
	Live, Saved virtxml.DomainXML
	// Disks are the targets that QEMU sends into files that exist already, and RawDisks those of them that are raw.
	Disks, RawDisks []string
	// OnlyTops sends the top file of each disk, and not what lies under it.
	OnlyTops bool
	// SharesDisks says that both hosts are proved to have the disks that are not sent. libvirt would go by the file system's type.
	SharesDisks bool
	TLS         bool
	// Paused leaves the guest paused.
	Paused       bool
	BandwidthMiB uint64
	MaxDowntime  time.Duration
}

// Migration is a live migration under way. It has a connection to each host, and ends with either.
type Migration struct {
	MigrationSettings
	domain              Domain
	source, destination *connection
	// params go to every call, and sourceParams to the source's alone.
	params, sourceParams []libvirt.TypedParam
	cookie               []byte
}

func textParam(name, value string) libvirt.TypedParam {
	return libvirt.TypedParam{Field: name, Value: *libvirt.NewTypedParamValueString(value)}
}

func (s MigrationSettings) flags() libvirt.DomainMigrateFlags {
	flags := libvirt.MigrateLive | libvirt.MigrateAbortOnError | libvirt.MigrateAutoConverge
	for flag, wanted := range map[libvirt.DomainMigrateFlags]bool{
		libvirt.MigratePersistDest | libvirt.MigrateUndefineSource: s.Saved != "",
		libvirt.MigrateNonSharedInc:                                len(s.Disks) > 0 && s.OnlyTops,
		libvirt.MigrateNonSharedDisk:                               len(s.Disks) > 0 && !s.OnlyTops,
		libvirt.MigrateUnsafe:                                      s.SharesDisks,
		libvirt.MigrateTLS:                                         s.TLS,
		libvirt.MigratePaused:                                      s.Paused,
	} {
		if wanted {
			flags |= flag
		}
	}
	return flags
}

// sourceFlags has the source hold the domain's job from the first call to the last.
func (s MigrationSettings) sourceFlags() libvirt.DomainMigrateFlags {
	return s.flags() | libvirt.MigrateChangeProtection
}

func (s MigrationSettings) uri() string {
	if net.ParseIP(s.Address) != nil && strings.Contains(s.Address, ":") {
		return "tcp://[" + s.Address + "]"
	}
	return "tcp://" + s.Address
}

// PrepareMigration has both hosts check the move, and starts the destination's QEMU. Call Close unless it fails.
func (d Domain) PrepareMigration(ctx context.Context, settings MigrationSettings) (*Migration, error) {
	m := &Migration{MigrationSettings: settings, domain: d, source: d.host.connect(), destination: settings.To.connect()}
	m.params = []libvirt.TypedParam{textParam(libvirt.MigrateParamDestName, d.Name)}
	for _, target := range settings.Disks {
		m.params = append(m.params, textParam(libvirt.MigrateParamMigrateDisks, target))
	}
	if err := m.prepare(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Migration) prepare(ctx context.Context) error {
	var definition string
	_, err := m.source.run(ctx, func(l *libvirt.Libvirt) (err error) {
		if err := m.tuneSource(l); err != nil {
			return err
		}
		params := append(slices.Concat(m.params, m.sourceParams), textParam(libvirt.MigrateParamDestXML, string(m.Live)))
		m.cookie, definition, err = l.DomainMigrateBegin3Params(m.domain.Domain, params, uint32(m.sourceFlags()))
		return err
	})
	if err != nil {
		return domainError("begin to migrate", m.domain.Name, err)
	}
	m.params = append(m.params, textParam(libvirt.MigrateParamDestXML, definition))
	// The destination creates any disk that it lacks, so an undo must not delete the copies while this call is under way.
	ctx, cancel := m.To.withQuickTimeout(context.WithoutCancel(ctx))
	defer cancel()
	_, err = m.destination.run(ctx, func(l *libvirt.Libvirt) (err error) {
		var uri libvirt.OptString
		params := append(slices.Clone(m.params), textParam(libvirt.MigrateParamURI, m.uri()))
		m.cookie, uri, err = l.DomainMigratePrepare3Params(params, m.cookie, uint32(m.flags()))
		m.params = append(m.params, textParam(libvirt.MigrateParamURI, append(uri, m.uri())[0]))
		return err
	})
	return domainError("have the destination start", m.domain.Name, err)
}

// withQuickTimeout returns a context that ends with a ConnectionError after the deadline of an ordinary call.
func (h *Host) withQuickTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, quickTimeout, &ConnectionError{URI: h.URI(), Err: noAnswer(quickTimeout)})
}

// tuneSource sets what only the source needs to know.
func (m *Migration) tuneSource(l *libvirt.Libvirt) error {
	const firstToDetectZeroes = 10_009_000
	version, err := l.ConnectGetLibVersion()
	if err != nil {
		return err
	}
	if version >= firstToDetectZeroes { // QEMU 10 would otherwise write out a raw disk's holes, even with discard.
		for _, target := range m.RawDisks {
			m.sourceParams = append(m.sourceParams, textParam(libvirt.MigrateParamMigrateDisksDetectZeroes, target))
		}
	}
	if m.BandwidthMiB > 0 {
		limit := libvirt.TypedParam{Field: libvirt.MigrateParamBandwidth, Value: *libvirt.NewTypedParamValueUllong(m.BandwidthMiB)}
		m.sourceParams = append(m.sourceParams, limit)
	}
	if m.MaxDowntime == 0 {
		return nil
	}
	return l.DomainMigrateSetMaxDowntime(m.domain.Domain, uint64(m.MaxDowntime.Milliseconds()), 0)
}

// Send has QEMU send the disks and the memory. Once that succeeds the guest is paused on both hosts, until Switch.
func (m *Migration) Send(ctx context.Context) error {
	params := slices.Concat(m.params, m.sourceParams)
	if m.Saved != "" {
		params = append(params, textParam(libvirt.MigrateParamPersistXML, string(m.Saved)))
	}
	_, err := m.source.run(ctx, func(l *libvirt.Libvirt) (err error) {
		m.cookie, err = l.DomainMigratePerform3Params(m.domain.Domain, nil, params, m.cookie, m.sourceFlags())
		return err
	})
	if IsRefusal(err) {
		// The destination's QEMU often has the real reason.
		if _, reason := m.finish(ctx, true); IsRefusal(reason) && !HasCode(reason, libvirt.ErrMigrateFinishOk, libvirt.ErrNoDomain) {
			err = fmt.Errorf("%w; the destination says: %w", err, reason)
		}
	}
	return domainError("migrate", m.domain.Name, err)
}

func (m *Migration) finish(ctx context.Context, cancelled bool) ([]byte, error) {
	ctx, cancel := m.To.withQuickTimeout(ctx)
	defer cancel()
	var cookie []byte
	_, err := m.destination.run(ctx, func(l *libvirt.Libvirt) (err error) {
		_, cookie, err = l.DomainMigrateFinish3Params(m.params, m.cookie, uint32(m.flags()), flagOf(cancelled))
		return err
	})
	if err != nil {
		return nil, err
	}
	return cookie, nil
}

// ErrNotStarted means that the destination has answered that it does not run the guest.
var ErrNotStarted = errors.New("the destination could not go on with the guest")

// Switch lets the guest go on on the destination, and then ends the source's QEMU. After any error but ErrNotStarted, only the
// hosts' domains show how far that has come.
func (m *Migration) Switch(ctx context.Context) error {
	cookie, err := m.finish(ctx, false)
	if IsRefusal(err) {
		return domainError("migrate", m.domain.Name, fmt.Errorf("%w: %w", ErrNotStarted, err))
	}
	if err != nil {
		return err
	}
	ctx, cancel := m.domain.host.withQuickTimeout(ctx)
	defer cancel()
	_, err = m.source.run(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainMigrateConfirm3Params(m.domain.Domain, m.params, cookie, uint32(m.sourceFlags()), 0)
	})
	return domainError("end the migration of", m.domain.Name, err)
}

// Close ends the connections. Before Switch, that ends the destination's QEMU, and with it the migration.
func (m *Migration) Close() {
	m.destination.close()
	m.source.close()
}

// MigrationProgress is how far a domain's outgoing migration has come.
type MigrationProgress struct {
	waiter.Progress
	Running bool
	// ThrottlePercent is how much of its CPU time QEMU withholds from a guest that dirties memory faster than it is sent.
	ThrottlePercent int32
}

// MigrationProgress looks at the domain's outgoing migration, if it has one.
func (d Domain) MigrationProgress(ctx context.Context) (progress MigrationProgress, _ error) {
	stats, err := d.jobStats(ctx, 0)
	progress.Running = stats.values[libvirt.DomainJobOperationStr] == int32(libvirt.DomainJobOperationStrMigrationOut)
	progress.Done, _ = stats.values[libvirt.DomainJobDataProcessed].(uint64)
	remaining, _ := stats.values[libvirt.DomainJobDataRemaining].(uint64)
	progress.Total = progress.Done + remaining
	progress.ThrottlePercent, _ = stats.values[libvirt.DomainJobAutoConvergeThrottle].(int32)
	return progress, domainError("follow the migration of", d.Name, err)
}

// PausedForMigration reports whether a migration has paused the guest, or has yet to let it run.
func (d Domain) PausedForMigration(ctx context.Context) (bool, error) {
	paused, err := call(ctx, d.host, func(l *libvirt.Libvirt) (bool, error) {
		state, reason, err := l.DomainGetState(d.Domain, 0)
		reasons := []libvirt.DomainPausedReason{libvirt.DomainPausedMigration, libvirt.DomainPausedStartingUp, libvirt.DomainPausedUnknown}
		return libvirt.DomainState(state) == libvirt.DomainPaused && slices.Contains(reasons, libvirt.DomainPausedReason(reason)), err
	})
	return paused, domainError("read the state of", d.Name, err)
}

// MigratableXML returns the running domain as a migration would define it on another host.
func (d Domain) MigratableXML(ctx context.Context) (virtxml.DomainXML, error) {
	return d.document(ctx, libvirt.DomainXMLMigratable|libvirt.DomainXMLSecure)
}

// StartMigratable starts a transient domain whose guest never runs. Unlike that of StartPaused it can migrate, and so must be
// forced off.
func (h *Host) StartMigratable(ctx context.Context, name string, doc virtxml.DomainXML) (Domain, error) {
	handle, err := callSlow(ctx, h, func(l *libvirt.Libvirt) (libvirt.Domain, error) {
		return l.DomainCreateXML(string(doc), libvirt.DomainStartPaused)
	})
	return Domain{Domain: handle, host: h}, domainError("start", name, err)
}

// UndefineKeepingState is Undefine for a domain whose UEFI variables and TPM state are dealt with apart. keepTPM needs libvirt 8.9.
func (d Domain) UndefineKeepingState(ctx context.Context, keepTPM bool) error {
	flags := libvirt.DomainUndefineSnapshotsMetadata | libvirt.DomainUndefineCheckpointsMetadata | libvirt.DomainUndefineKeepNvram
	if keepTPM {
		flags |= libvirt.DomainUndefineKeepTpm
	}
	return d.do(ctx, "undefine", func(l *libvirt.Libvirt) error { return l.DomainUndefineFlags(d.Domain, flags) })
}

// CheckpointCount counts the domain's checkpoints, which backup tools make.
func (d Domain) CheckpointCount(ctx context.Context) (int, error) {
	count, err := call(ctx, d.host, func(l *libvirt.Libvirt) (int, error) {
		checkpoints, _, err := l.DomainListAllCheckpoints(d.Domain, 1, 0)
		return len(checkpoints), err
	})
	return count, domainError("list the checkpoints of", d.Name, err)
}
