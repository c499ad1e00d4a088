package domain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file checks a move before the VM is touched or anything is copied.

func (m *migration) check(ctx context.Context) error {
	infer.GetLogger(ctx).InfoStatus("checking " + m.to.String())
	for _, check := range []func(context.Context) error{
		m.chooseMode, m.checkNoNamesake, m.checkSnapshots, m.checkDefinitions, m.checkMemory, m.checkCPU,
		m.planFiles, m.planStateFiles, m.carrier.Check, m.rehearse,
	} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// chooseMode decides between a live and a cold move by the VM's present power state. It fails if the VM would have to stop
// and the preview has not said so.
func (m *migration) chooseMode(ctx context.Context) error {
	v := m.vm
	switch {
	case v.transient:
		return errors.New("it has no saved definition; define it again with an update that leaves host as it was")
	case v.hasManagedSave():
		return errors.New("it has a managed save, which cannot move; start it first, or discard that with `virsh managedsave-remove`")
	case v.power == spec.ShutOff:
		return nil
	case m.plan.stopsToMove():
		if err := v.followInstance(ctx); err != nil {
			return err
		}
		return v.checkNoDivergedDisk()
	}
	now := DomainState{DomainArgs: virtxml.DomainArgs(v.instance, v.instanceRecord, v.args)}
	if obstacle := obstacleToLiveMove(now, m.plan.next, nil); obstacle != "" {
		return fmt.Errorf("%s, and the preview announced no restart; run `pulumi up --refresh`", obstacle)
	}
	if v.power != spec.Running && v.power != spec.Paused {
		return fmt.Errorf("it is %s; wake it or shut it down first", v.power)
	}
	m.live = true
	return nil
}

// runsThere reports whether the guest is to run on the destination in this update.
func (m *migration) runsThere() bool { return m.live || m.plan.next.Running }

func (m *migration) checkNoNamesake(ctx context.Context) error {
	for _, reference := range []string{m.vm.ID(), m.vm.Name} {
		other, err := m.to.Domain(ctx, reference)
		if err == nil {
			return fmt.Errorf("that host has a domain %q with the same name or UUID; rename or undefine that one", other.Name)
		}
		if !host.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// checkSnapshots refuses snapshots that cannot be carried, and warns of checkpoints, which never are.
func (m *migration) checkSnapshots(ctx context.Context) error {
	checkpoints, err := m.vm.CheckpointCount(ctx)
	if err != nil {
		return err
	}
	if checkpoints > 0 {
		infer.GetLogger(ctx).Warningf("the checkpoints of domain %q do not move, so a backup tool must take a full backup next", m.vm.Name)
	}
	names, err := m.vm.SnapshotNames(ctx)
	if err != nil || len(names) == 0 {
		return err
	}
	if m.live {
		return fmt.Errorf("a live move would lose its snapshots %s; set migration.mode to \"cold\", which carries them, or delete them",
			lifecycle.ShortList(names))
	}
	for _, name := range names {
		snapshot, err := m.vm.Snapshot(ctx, name)
		if err != nil {
			return err
		}
		if snapshot.External() {
			return fmt.Errorf("its snapshot %q is external, and cannot be carried; delete it with virsh first", name)
		}
	}
	definitions, err := m.vm.SnapshotDefinitions(ctx)
	if err != nil {
		return err
	}
	caps, err := m.to.Capabilities(ctx)
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		if err != nil {
			break
		}
		if unfit := virtxml.FitToHost(definitions[name], caps); unfit != nil {
			err = fmt.Errorf("snapshot %q cannot be carried, so delete it or choose another host: %w", name, unfit)
		}
	}
	return err
}

// checkDefinitions drafts the destination's definitions, and looks there for all that they name besides files.
func (m *migration) checkDefinitions(ctx context.Context) error {
	saved, live, err := m.definitionsThere(ctx, nil)
	if err != nil {
		return err
	}
	drafts := []virtxml.DomainXML{saved}
	if m.live {
		drafts = append(drafts, live)
	}
	var named usage.Index
	for _, draft := range drafts {
		if err := named.Add(m.vm.Domain, host.ViewSaved, string(draft)); err != nil {
			return err
		}
	}
	for kind, require := range map[usage.Kind]func(context.Context, *host.Host, string) error{
		usage.Network: m.requireNetwork, usage.Filter: network.RequireFilter, usage.Secret: requireSecret,
	} {
		for _, key := range named.Keys(kind) {
			if err := require(ctx, m.to.Host, key.Name); err != nil {
				return fmt.Errorf("%s: %w", named.Of(key)[0].Where, err)
			}
		}
	}
	return nil
}

func (m *migration) requireNetwork(ctx context.Context, h *host.Host, name string) error {
	if m.runsThere() {
		return network.RequireRunning(ctx, h, name)
	}
	_, err := network.Require(ctx, h, name)
	return err
}

// requireSecret looks for a secret by its UUID, or by the name of its usage.
func requireSecret(ctx context.Context, h *host.Host, reference string) (err error) {
	if id, isUUID := host.ParseUUID(reference); isUUID {
		_, err = h.KnownSecret(id).Definition(ctx)
	} else {
		for _, kind := range []spec.SecretUsage{"ceph", "iscsi", "volume", "tls", "vtpm"} {
			if _, err = h.SecretFor(ctx, kind, reference); !host.IsNotFound(err) {
				break
			}
		}
	}
	if host.IsNotFound(err) {
		return fmt.Errorf("there is no secret %s; declare a Secret there with the same uuid, usage and value", reference)
	}
	return err
}

// checkMemory refuses a host that would run out of memory. Whether to overcommit one is its owner's choice, so that only warns.
func (m *migration) checkMemory(ctx context.Context) error {
	if !m.runsThere() {
		return nil
	}
	needed := m.vm.args.Memory.Bytes()
	available, known, err := m.to.AvailableMemory(ctx)
	if err != nil {
		return err
	}
	if known && available < needed && m.vm.args.HugePages == nil {
		return fmt.Errorf("that host has %s of memory available, and the VM has %s; stop something there, or choose another host",
			waiter.RoundedBytes(available), waiter.RoundedBytes(needed))
	}
	node, err := m.to.Node(ctx)
	if err != nil {
		return err
	}
	committed, err := m.to.Commitment(ctx)
	if err == nil && committed.RunningBytes+needed > node.MemoryBytes {
		infer.GetLogger(ctx).Warningf("with domain %q, the guests on %s have %s of memory, and the host only %s", m.vm.Name, m.to,
			waiter.RoundedBytes(committed.RunningBytes+needed), waiter.RoundedBytes(node.MemoryBytes))
	}
	return err
}

// checkCPU refuses a host that lacks a feature of the guest's CPU. libvirt makes no such check for host-passthrough. It cannot
// judge every CPU, so its answer counts only where the source accepts the same one.
func (m *migration) checkCPU(ctx context.Context) (err error) {
	def := m.vm.saved
	if m.live {
		def = m.vm.instance
	}
	cpu := def.CPU
	switch {
	case !m.runsThere() || cpu == nil:
		return nil
	case m.live && def.Type != string(spec.QEMU) && (cpu.Mode == "host-passthrough" || cpu.Mode == "maximum"):
		if cpu, err = m.from.HostModel(ctx, def); cpu == nil {
			return err
		}
	case cpu.Model == nil:
		return nil
	}
	compared := &libvirtxml.DomainCPU{Mode: "custom", Match: "exact", Model: cpu.Model, Vendor: cpu.Vendor, Features: cpu.Features}
	lack := m.to.CheckCPU(ctx, def, compared)
	if !host.IsRefusal(lack) {
		return lack
	}
	if err := m.from.CheckCPU(ctx, def, compared); err != nil {
		if host.IsRefusal(err) {
			return nil
		}
		return err
	}
	return fmt.Errorf("that host cannot give the guest its CPU: %w; first set cpu.model to one that both hosts have, or set "+
		"migration.mode to \"cold\"", lack)
}

// reachedHosts holds the migrations from one host that have been rehearsed in this run.
type reachedHosts struct{ sync.Map }

type route struct {
	to  *host.Host
	tls bool
}

// rehearsalTimeout is ample for a domain with no memory in use, and less than TCP takes to give up.
const rehearsalTimeout = 30 * time.Second

// rehearse migrates an empty domain, to see that QEMU reaches the destination and accepts its certificates. The VM's own QEMU
// would stall its guest for as long as it tried to connect.
func (m *migration) rehearse(ctx context.Context) error {
	reached, way := host.Local[reachedHosts](m.from.Host), route{to: m.to.Host, tls: m.encrypts()}
	if _, known := reached.Load(way); known || !m.live {
		return nil
	}
	m.work.Rehearses = true
	if err := m.transit.Record(ctx); err != nil {
		return err
	}
	settings, err := m.sendEmptyDomain(ctx)
	switch {
	case host.IsConnection(err) || ctx.Err() != nil:
		return err
	case err != nil && way.tls:
		return fmt.Errorf("QEMU on %s cannot migrate to %q over TLS: %w; check the migrationAddress of %s, its ports 49152 to 49215, "+
			"and that the certificates in QEMU's TLS directory on both hosts are for that address", m.from, settings.Address, err, m.to)
	case err != nil:
		return fmt.Errorf("QEMU on %s cannot migrate to %q: %w; check the migrationAddress of %s and its ports 49152 to 49215, or "+
			"set migration.mode to \"cold\"", m.from, settings.Address, err, m.to)
	}
	reached.Store(way, true)
	return nil
}

func (m *migration) sendEmptyDomain(ctx context.Context) (settings host.MigrationSettings, _ error) {
	here, err := m.from.Capabilities(ctx)
	if err != nil {
		return settings, err
	}
	def := virtxml.Rehearsal(m.work.rehearsalToken(), here, m.vm.instance)
	doc, err := def.Marshal()
	if err != nil {
		return settings, err
	}
	empty, err := m.from.StartMigratable(ctx, def.Name, virtxml.DomainXML(doc))
	if err != nil {
		return settings, err
	}
	there, err := m.emptyDomainThere(ctx, empty)
	if err != nil {
		return settings, err
	}
	if settings, err = m.settingsFor(ctx, there); err != nil {
		return settings, err
	}
	job, err := empty.PrepareMigration(ctx, settings)
	if err != nil {
		return settings, err
	}
	sending, cancel := context.WithTimeoutCause(ctx, rehearsalTimeout, fmt.Errorf("it got no answer within %s", rehearsalTimeout))
	defer cancel()
	err = job.Send(sending)
	job.Close()
	if err != nil {
		return settings, err
	}
	return settings, m.work.endRehearsal(ctx, m.from.Host, m.to.Host)
}

func (m *migration) emptyDomainThere(ctx context.Context, empty host.Domain) (virtxml.DomainXML, error) {
	caps, err := m.to.Capabilities(ctx)
	if err != nil {
		return "", err
	}
	doc, err := empty.MigratableXML(ctx)
	if err != nil {
		return "", err
	}
	return doc.Edit(func(def *libvirtxml.Domain) error { return virtxml.FitToHost(def, caps) })
}
