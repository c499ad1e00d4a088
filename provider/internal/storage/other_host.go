package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file makes a clone or a backup of what is on another host. What cannot be sent as it is, is first copied beside its
// original. That staging copy has a journal entry of its own there.

// declaredVolumes has, by a volume's ID, the host of each resource in this run that has that ID. Two hosts often have other
// volumes under one path, and a program gives only the ID.
type declaredVolumes struct {
	concurrent.PerKey[string, sync.Map]
}

func noteVolumeHost(ctx context.Context, id string, h *fleet.Host) {
	if hosts := fleet.From(ctx); hosts.HasNamedHosts() {
		host.Local[declaredVolumes](hosts.Default().Host).Get(id).Store(infer.GetOrigin(ctx).URN, h)
	}
}

// hostOfOriginal returns the host of the volume that a cloneOf gives, and its ID there. Among several it takes the only one that
// the program declares, else the clone's own.
func hostOfOriginal(ctx context.Context, cloneOf string) (_ *fleet.Host, id string, _ error) {
	hosts, here := fleet.From(ctx), fleet.Current(ctx)
	if name, id, has := lifecycle.CutHost(ctx, cloneOf); has {
		h, err := lifecycle.Destination(ctx, name)
		return h, id, err
	}
	if !hosts.HasNamedHosts() {
		return here, cloneOf, nil
	}
	has := func(ctx context.Context, h *fleet.Host) (bool, error) {
		_, err := VolumeByID(ctx, h.Host, cloneOf)
		return err == nil, host.IgnoreNotFound(err)
	}
	declared := map[*fleet.Host]bool{}
	for urn, h := range host.Local[declaredVolumes](hosts.Default().Host).Get(cloneOf).Range {
		if urn != infer.GetOrigin(ctx).URN {
			declared[h.(*fleet.Host)] = true
		}
	}
	likely := []*fleet.Host{here}
	if len(declared) == 1 {
		likely = append(slices.Collect(maps.Keys(declared)), here)
	}
	for _, h := range likely {
		if found, err := has(ctx, h); found || err != nil {
			return h, cloneOf, err
		}
	}
	found, err := hosts.SearchAll(ctx, here, has)
	switch len(found) {
	case 0:
		return here, cloneOf, err
	case 1:
		return found[0], cloneOf, nil
	default:
		return nil, "", fmt.Errorf("both %s and %s have a volume %s; write %s::%[3]s to choose", found[0], found[1], cloneOf, found[0].Name)
	}
}

// fromOriginal copies the volume that cloneOf gives, on whichever host that is.
func (n newVolume) fromOriginal(ctx context.Context) (*poolVolume, error) {
	from, id, err := hostOfOriginal(ctx, n.args.CloneOf)
	if err != nil {
		return nil, fmt.Errorf("cloneOf: %w", err)
	}
	local, err := from.SameAs(ctx, fleet.Current(ctx))
	if err != nil {
		return nil, err
	}
	n.args.CloneOf = id
	if local {
		return n.fromLocalOriginal(ctx)
	}
	return n.fromOtherHost(ctx, from)
}

func (n newVolume) fromOtherHost(ctx context.Context, from *fleet.Host) (made *poolVolume, _ error) {
	original, err := n.origin(fleet.On(ctx, from), from.Host, "cloneOf", n.args.CloneOf)
	if err != nil {
		return nil, err
	}
	format := n.formatOr(original.Format)
	if n.args.ExtraXML != "" || (!isRaw(format) && format != spec.FormatQCOW2) {
		return nil, fmt.Errorf("cloneOf: volume %q is on %s, so its clone must be raw or qcow2, without extraXml; make such a clone "+
			"first, and a second one of that", original.Name, from)
	}
	writer, err := original.runningWriter(ctx)
	if err != nil {
		return nil, err
	}
	if writer == nil && original.Backing == nil && format.Key() == original.Format.Key() {
		return n.fromStream(ctx, original, format)
	}
	err = lifecycle.RunCreation(ctx, from, WorkKinds(), infer.GetOrigin(ctx).URN, func(creation *lifecycle.Creation) (err error) {
		staging := newVolume{creation: creation, args: spec.VolumeArgs{Name: stagingName(), CloneOf: n.args.CloneOf, Format: format}}
		if staging.pool, staging.backend, err = stagingPool(ctx, from.Host, original); err != nil {
			return err
		}
		staged, err := staging.fromLocalOriginal(fleet.On(ctx, from))
		if err != nil {
			return err
		}
		if made, err = n.fromStream(ctx, staged, format); err != nil {
			return err
		}
		return staged.delete(ctx)
	})
	return made, withoutPartial(err)
}

// withoutPartial unwraps the infer.Partial error of a staging copy whose journal entry could not be erased. The creation has no
// state to record yet, so it must be undone.
func withoutPartial(err error) error {
	if infer.IsPartial(err) {
		return errors.Unwrap(err)
	}
	return err
}

// stagingPool returns the pool of a volume if that holds files, and else the host's default one. beside may be nil.
func stagingPool(ctx context.Context, h *host.Host, beside *poolVolume) (host.Pool, virtxml.Backend, error) {
	name := defaultPool
	if beside != nil && !beside.Block {
		name = beside.handle.Pool
	}
	return poolForNewVolume(ctx, h, name)
}

// fromStream makes the volume of the bytes of one on another host, which has the format already.
func (n newVolume) fromStream(ctx context.Context, original *poolVolume, format spec.VolumeFormat) (*poolVolume, error) {
	if err := checkFreeSpace(ctx, n.pool, original.Allocation); err != nil {
		return nil, fmt.Errorf("pool: %w", err)
	}
	file := virtxml.VolumeFile{Name: n.args.Name, Format: format, Capacity: original.Capacity}
	return n.make(ctx, file, nil, func(volume *poolVolume) error {
		if err := (stream{from: original}).into(ctx, volume.handle); err != nil {
			return err
		}
		if writer, err := original.runningWriter(ctx); err != nil {
			return err
		} else if writer != nil {
			return fmt.Errorf("cloneOf: %s has started while volume %q was copied; update again", writer, original.Name)
		}
		return n.growFrom(ctx, volume, original.Capacity)
	})
}

// takeBackupFrom takes the backup of a domain on another host there, and sends the copies to the creation's host.
func takeBackupFrom(ctx context.Context, from *fleet.Host, creation *lifecycle.Creation, args spec.BackupArgs) (*backupWork, error) {
	b := newBackup{creation: creation, args: args, began: time.Now()}
	if err := b.choosePool(ctx, args.Pool); err != nil {
		return nil, err
	}
	err := lifecycle.RunCreation(ctx, from, WorkKinds(), infer.GetOrigin(ctx).URN, func(staging *lifecycle.Creation) error {
		there := args
		there.Pool, there.Permissions = "", nil
		staged, err := takeBackup(ctx, staging, there)
		if err != nil {
			return err
		}
		token := lifecycle.NewToken()
		b.work = &backupWork{ID: staged.ID, Token: token, DomainName: staged.DomainName, PoolName: b.pool.Name, Copies: map[string]*volumeWork{}}
		for target, copied := range staged.Copies {
			if err := b.receive(ctx, from.Host, target, copied); err != nil {
				return err
			}
		}
		b.work.TakenAt, b.work.Quiesced = staged.TakenAt, staged.Quiesced
		if err := creation.RecordIntent(ctx, b.work); err != nil {
			return err
		}
		return staged.Undo(ctx, from.Host)
	})
	return b.work, withoutPartial(err)
}

// receive makes the backup's copy of one target from the staging copy on another host.
func (b newBackup) receive(ctx context.Context, from *host.Host, target string, work *volumeWork) error {
	staged, err := work.find(ctx, from)
	if staged == nil {
		return errors.Join(err, fmt.Errorf("the copy %s is gone; update again", work.Key))
	}
	if err := checkFreeSpace(ctx, b.pool, staged.Allocation); err != nil {
		return fmt.Errorf("pool: %w", err)
	}
	volume, err := b.createCopy(ctx, target, work.Format, work.Capacity)
	if err != nil {
		return err
	}
	return stream{from: staged}.into(ctx, volume.handle)
}
