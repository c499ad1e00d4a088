package domain

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file takes a domain back to a snapshot. libvirt's own revert would bring back the definition of that time too, whose
// seed may be gone. So the domain keeps its definition: the guest resumes if that still fits it, and otherwise only the
// disks go back.

// plannedDomains holds, by UUID, the updatePlan of each Domain in this run's program. The engine plans a domain before its
// snapshots.
type plannedDomains struct{ sync.Map }

func notePlannedDomain(hosts *fleet.Fleet, id string, plan updatePlan) {
	host.Local[plannedDomains](hosts.Default().Host).Store(id, plan)
}

func plannedDomain(hosts *fleet.Fleet, id string) (updatePlan, bool) {
	stored, _ := host.Local[plannedDomains](hosts.Default().Host).Load(id)
	plan, found := stored.(updatePlan)
	return plan, found
}

func revertForbidden(domain string) error {
	return fmt.Errorf("revert: the restartPolicy of domain %q is \"never\", and a revert stops the VM; undo the change, or set "+
		"restartPolicy to \"ifNeeded\"", domain)
}

// announceRevert warns of a revert, or refuses it by the restartPolicy of the snapshot's domain.
func announceRevert(ctx context.Context, hosts *fleet.Fleet, id string, state SnapshotState) error {
	plan, found := plannedDomain(hosts, lifecycle.ParentOf(id))
	if !found {
		plan.policy = restartPolicyOf(hosts.Defaults, spec.DomainArgs{})
	}
	name := cmp.Or(string(plan.next.Name), state.DomainName)
	if plan.policy == spec.RestartNever {
		return revertForbidden(name)
	}
	var volumes []string // The disks may have other targets by now.
	for _, target := range state.Disks {
		volumes = append(volumes, path.Base(cmp.Or(state.Sources[target], target)))
	}
	infer.GetLogger(ctx).Warningf("%sdomain %q will go back to snapshot %q of %s, and lose what it has written to %s since",
		lifecycle.RevertRequired, name, state.Name, state.CreatedAt, lifecycle.ShortList(volumes))
	return nil
}

// revertDomain reverts a domain, and leaves it with the definition that it has and the power state that it should have.
func revertDomain(ctx context.Context, h *fleet.Host, domain host.Domain, snapshot virtxml.Snapshot) error {
	return lifecycle.RunCreation(ctx, h, WorkKinds(), infer.GetOrigin(ctx).URN, func(creation *lifecycle.Creation) error {
		unlock, err := domain.Lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		plan, planned := plannedDomain(fleet.From(ctx), domain.ID())
		v, err := readVM(ctx, domain, plan.next, false)
		if err != nil {
			return err
		}
		r := &revert{vm: v, snapshot: snapshot, work: &revertWork{Domain: v.ID(), Token: lifecycle.NewToken(), Running: v.power.On()}}
		if planned {
			r.work.Running = plan.next.Running
		} else if v.record.NeverRestart {
			return revertForbidden(v.Name)
		}
		if err := r.check(ctx); err != nil {
			return fmt.Errorf("revert: %w", err)
		}
		if err := creation.RecordIntent(ctx, r.work); err != nil {
			return err
		}
		resumed, err := r.run(ctx)
		if err != nil || resumed || !r.work.Running || !planned {
			return err
		}
		// The Domain's waits hold for this boot too. Its next update goes on with them, and this one must not revert again.
		if _, err := v.finishStart(ctx, v.args); err != nil {
			infer.GetLogger(ctx).Warningf("domain %q is reverted and started, but is not ready: %v", v.Name, err)
		}
		return nil
	})
}

// revert is one revert of a locked domain.
type revert struct {
	vm       *vm
	snapshot virtxml.Snapshot
	disks    virtxml.RevertedDisks
	work     *revertWork
}

// check finds the disks to revert, and refuses before anything is stopped if one of them cannot be.
func (r *revert) check(ctx context.Context) (err error) {
	v, name := r.vm, r.snapshot.Name
	if v.transient {
		return fmt.Errorf("domain %q has no saved definition, and would be gone once it stops; define it first", v.Name)
	}
	if _, err := r.snapshot.DisksToRevert(v.instanceOrSaved()); err != nil {
		return err
	}
	if r.disks, err = r.snapshot.DisksToRevert(v.savedDefinition()); err != nil {
		return err
	}
	if len(r.disks.Reverted) == 0 {
		return fmt.Errorf("domain %q has none of the disks that hold snapshot %q; attach %s again",
			v.Name, name, lifecycle.ShortList(r.disks.Gone))
	}
	r.work.Sizes = map[string]uint64{}
	for _, disk := range r.disks.Reverted {
		if err := storage.CheckRevertible(ctx, v.Host(), virtxml.SourceKey(disk.Source), name); err != nil {
			return err
		}
		if size, err := v.DiskSize(ctx, disk.Target.Dev); err == nil {
			r.work.Sizes[disk.Target.Dev] = size.Capacity
		} else if !host.IsRefusal(err) { // The running VM may have it at another target.
			return err
		}
	}
	if !r.work.Running {
		return nil
	}
	return v.requireNetworks(ctx, virtxml.ModelledInterfaces(v.saved)...)
}

func (v *vm) instanceOrSaved() virtxml.Definition {
	if v.instance != nil {
		return v.instanceDefinition()
	}
	return v.savedDefinition()
}

// run reverts the domain, and reports whether its guest has resumed from the snapshot's memory.
func (r *revert) run(ctx context.Context) (resumed bool, _ error) {
	v, logger := r.vm, infer.GetLogger(ctx)
	if len(r.disks.Gone) > 0 {
		logger.Warningf("%s is no longer a disk of domain %q, and is not reverted", lifecycle.ShortList(r.disks.Gone), v.Name)
	}
	if len(r.disks.Newer) > 0 {
		logger.Warningf("disk %s is newer than the snapshot, and keeps its data", lifecycle.ShortList(r.disks.Newer))
	}
	if err := r.stop(ctx); err != nil {
		return false, err
	}
	logger.InfoStatus("reverting " + v.Name)
	resumed, err := r.resume(ctx)
	if err == nil && !resumed {
		err = r.revertDisks(ctx)
	}
	if err != nil {
		return false, err
	}
	if err := v.readInstance(ctx); err != nil {
		return false, err
	}
	if resumed {
		if err := v.SetLiveMetadataOf(ctx, v.savedXML); err != nil {
			return false, err
		}
		if err := v.SetLiveDescription(ctx, v.saved.Description); err != nil {
			return false, err
		}
	}
	return resumed, r.work.restore(ctx, v)
}

// stop stops the VM. Its guest gets to shut down only if it has a disk whose data is to stay.
func (r *revert) stop(ctx context.Context) error {
	v := r.vm
	if err := v.followInstance(ctx); err != nil {
		return err
	}
	keepsData := v.instance != nil && slices.ContainsFunc(virtxml.WritableDisks(v.instance), func(disk libvirtxml.DomainDisk) bool {
		return !slices.ContainsFunc(r.disks.Reverted, func(reverted libvirtxml.DomainDisk) bool {
			return virtxml.SourceKey(reverted.Source) == virtxml.SourceKey(disk.Source)
		})
	})
	switch {
	case v.power == spec.ShutOff && v.instance == nil:
		return nil
	case v.power == spec.ShutOff && keepsData:
		return fmt.Errorf("revert: domain %q has a managed save, whose guest has yet to write out a disk that is not reverted; "+
			"start it first", v.Name)
	case v.power == spec.ShutOff:
		return v.DiscardManagedSave(ctx)
	case keepsData:
		return v.shutDown(ctx, cmp.Or(v.args.ShutdownTimeout, field.Defaults[spec.DomainArgs]().ShutdownTimeout), v.args.ForceStop)
	default:
		return v.ForceOff(ctx)
	}
}

// resume has libvirt revert to the snapshot with its memory, if the VM is to run and still has that guest's hardware.
func (r *revert) resume(ctx context.Context) (resumed bool, _ error) {
	v, name := r.vm, r.snapshot.Name
	if r.snapshot.Memory.Kind != "internal" {
		return false, nil
	}
	doc, err := v.SnapshotXML(ctx, name)
	if err == nil {
		doc, err = virtxml.Resumable(doc, v.savedXML)
	}
	if err != nil {
		return false, err
	}
	reason := "the VM is to be off"
	switch {
	case !r.work.Running:
	case doc == "":
		reason = "the VM's seed or hardware has changed since"
	default:
		if err = v.DefineSnapshot(ctx, doc); err == nil {
			err = v.RevertTo(ctx, name, true)
		}
		if !host.IsRefusal(err) {
			return err == nil, err
		}
		reason = err.Error()
	}
	infer.GetLogger(ctx).Warningf("the memory in snapshot %q is not used, so the guest finds its disks as after a power cut: %s", name, reason)
	return false, v.ForceOff(ctx)
}

// revertDisks takes the disks back through a helper that has only those, so that the domain's definition is never touched.
func (r *revert) revertDisks(ctx context.Context) error {
	h, name := r.vm.Host(), r.snapshot.Name
	helper, err := storage.DefineHelper(ctx, h, r.work.Token, r.disks.Reverted...)
	if err != nil {
		return err
	}
	def, err := helper.Saved(ctx)
	if err != nil {
		return err
	}
	doc, err := virtxml.StoppedSnapshot(name, def)
	if err != nil {
		return fmt.Errorf("describe snapshot %q: %w", name, err)
	}
	if err := helper.DefineSnapshot(ctx, doc); err != nil {
		return err
	}
	if err := helper.RevertTo(ctx, name, false); err != nil {
		return err
	}
	if err := storage.RemoveHelper(ctx, h, r.work.Token); err != nil {
		return err
	}
	// Later snapshots then descend from this one, as after libvirt's own revert.
	if doc, err = r.vm.SnapshotXML(ctx, name); err != nil {
		return err
	}
	return r.vm.DefineSnapshot(ctx, doc)
}
