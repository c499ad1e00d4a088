package domain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file deals with a snapshot whose domain no longer has the disks that it was taken with, or soon will not.

// plannedLosses holds a snapshotLoss for each domain that this run has planned, by name. A Snapshot's own inputs do not
// show a new disk, but the engine plans it after its domain. Only a warning rests on this.
type plannedLosses struct{ sync.Map }

// snapshotLoss is what an update of a domain takes from its snapshots.
type snapshotLoss struct {
	replaced bool
	targets  []string // of the disks that leave the domain
}

func noteSnapshotLoss(h *host.Host, domain spec.Name, loss snapshotLoss) {
	host.Local[plannedLosses](h).Store(string(domain), loss)
}

// departingDisks lists the targets of the old disks whose source the next ones do not have. An unknown source is a new one.
func departingDisks(old, next []spec.DomainDisk) (targets []string) {
	for _, disk := range old {
		if !slices.ContainsFunc(next, func(other spec.DomainDisk) bool { return other.Source() == disk.Source() }) {
			targets = append(targets, string(disk.Target))
		}
	}
	return targets
}

// warnOfLostSnapshot says so if the planned update of a snapshot's domain loses it.
func warnOfLostSnapshot(ctx context.Context, h *host.Host, state SnapshotState) {
	planned, _ := host.Local[plannedLosses](h).Load(state.DomainName)
	loss, _ := planned.(snapshotLoss)
	holders := slices.DeleteFunc(slices.Clone(state.Disks), func(target string) bool {
		return !slices.Contains(loss.targets, target) && !storage.WillBeErased(h, state.Sources[target])
	})
	switch logger := infer.GetLogger(ctx); {
	case loss.replaced:
		logger.Warningf("snapshot %q will be lost, because domain %q is replaced", state.Name, state.DomainName)
	case len(holders) > 0:
		logger.Warningf("snapshot %q will be lost with the volume that is disk %s of domain %q, which this update replaces or "+
			"detaches; to keep its data, keep that volume; to take a new one, give the Snapshot another name",
			state.Name, strings.Join(holders, " and "), state.DomainName)
	}
}

// warnOfBlockedMove says so if a volume that holds the snapshot is to move under a running VM. The move itself refuses that,
// but cannot tell in a preview.
func warnOfBlockedMove(ctx context.Context, h *host.Host, id string, state SnapshotState) {
	plan, _ := plannedDomain(fleet.From(ctx), lifecycle.ParentOf(id))
	if plan.movesLive() {
		infer.GetLogger(ctx).Warningf("domain %q cannot move live while it has snapshot %q; set migration.mode to \"cold\", which "+
			"carries its snapshots, or delete them in an update of their own", plan.state.Name, state.Name)
		return
	}
	for _, source := range state.Sources {
		if plan.state.Running && storage.WillMove(h, source) {
			infer.GetLogger(ctx).Warningf("%s holds snapshot %q, and so cannot move while domain %q runs; first set running: false, "+
				"in an update of its own", source, state.Name, plan.state.Name)
		}
	}
}

// departedHolders lists the sources that hold a snapshot's data, among the disks with these targets.
func departedHolders(snapshot virtxml.Snapshot, targets []string) (departed []string) {
	sources := snapshot.Sources()
	for _, target := range targets {
		if source, holds := sources[target]; holds {
			departed = append(departed, source)
		}
	}
	return departed
}

// warnOfDepartedDisks says so if a snapshot's data is in a file that is no longer its domain's disk.
func warnOfDepartedDisks(ctx context.Context, domain host.Domain, snapshot virtxml.Snapshot) error {
	saved, err := domain.SavedWithoutPasswords(ctx)
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	if departed := departedHolders(snapshot, snapshot.DisksChangedIn(saved)); len(departed) > 0 {
		infer.GetLogger(ctx).Warningf("snapshot %q is stored in %s, which is no longer that disk of domain %q, and is lost if that "+
			"was deleted; to take a new one, give the Snapshot another name", snapshot.Name, strings.Join(departed, " and "), domain.Name)
	}
	return nil
}

// freeSnapshot deletes a snapshot, and its data from the disks that the domain still writes to. Any other may be under an
// overlay by now, or hold another VM's snapshot of the same name.
func freeSnapshot(ctx context.Context, domain host.Domain, snapshot virtxml.Snapshot) error {
	def, err := domain.Live(ctx)
	if err != nil {
		return err
	}
	changed := snapshot.DisksChangedIn(def)
	if len(changed) == 0 {
		return domain.DeleteSnapshot(ctx, snapshot.Name)
	}
	if err := domain.DeleteSnapshotWithout(ctx, snapshot.Name, changed); err != nil {
		return err
	}
	if departed := departedHolders(snapshot, changed); len(departed) > 0 {
		infer.GetLogger(ctx).Warningf("the data of snapshot %q stays in %s, if that still exists, since it is no longer that disk of "+
			"the domain; `qemu-img snapshot -d` frees it", snapshot.Name, strings.Join(departed, " and "))
	}
	return nil
}

// checkNameFreeInDisks refuses the name of a snapshot that a disk holds and libvirt has forgotten, as it does when a domain
// is undefined. QEMU would overwrite that one.
func checkNameFreeInDisks(ctx context.Context, domain host.Domain, name string) error {
	def, err := domain.Live(ctx)
	if err != nil {
		return err
	}
	for _, disk := range def.Devices.Disks {
		if disk.ReadOnly != nil || disk.Driver == nil || disk.Driver.Type != string(spec.FormatQCOW2) {
			continue
		}
		source := virtxml.SourceKey(disk.Source)
		names, err := internalSnapshots(ctx, domain.Host(), source)
		if err != nil && !host.IsRefusal(err) {
			return err
		}
		if slices.Contains(names, name) {
			return fmt.Errorf("name: %s already holds a snapshot %q that libvirt has no record of, and a new one would overwrite it; "+
				"choose another name, or stop the VM and delete that one with `qemu-img snapshot -d`", source, name)
		}
	}
	return nil
}

// internalSnapshots names the snapshots in a qcow2 file. libvirt cannot read one that is outside any pool.
func internalSnapshots(ctx context.Context, h *host.Host, source string) ([]string, error) {
	volume, err := storage.VolumeAt(ctx, h, source)
	if err != nil || volume.Key == "" {
		return nil, err
	}
	return storage.InternalSnapshots(ctx, volume)
}
