package storage

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// nvramCopy stands for the UEFI variables among the targets of a backup's disks.
const nvramCopy = "nvram"

// backupWork is a backup that is being taken.
type backupWork struct {
	// ID is the domain's UUID, a slash and Token.
	ID         string `json:"id"`
	Token      string `json:"token"`
	DomainName string `json:"domainName"`
	PoolName   string `json:"poolName"`
	// Copies are by target.
	Copies  map[string]*volumeWork `json:"copies,omitempty"`
	Capture *captureWork           `json:"capture,omitempty"`
	// TakenAt and Quiesced are written last.
	TakenAt  string `json:"takenAt,omitempty"`
	Quiesced bool   `json:"quiesced,omitempty"`
}

func (*backupWork) Kind() string { return "backup" }

func (w *backupWork) CreatedID() string { return w.ID }

func (w *backupWork) MayHaveFrozen() bool { return w.Capture != nil && w.Capture.Frozen }

// Undo thaws the guest, ends the job and deletes the copies.
func (w *backupWork) Undo(ctx context.Context, h *host.Host) error {
	if err := w.Capture.undo(ctx, h); err != nil {
		return err
	}
	if err := RemoveHelper(ctx, h, w.Token); err != nil {
		return err
	}
	for _, copied := range w.Copies {
		if err := copied.Undo(ctx, h); err != nil {
			return err
		}
	}
	return nil
}

func (w *backupWork) created(args spec.BackupArgs) infer.CreateResponse[BackupState] {
	state := BackupState{
		BackupArgs: args, TakenAt: w.TakenAt, Quiesced: w.Quiesced, DomainName: w.DomainName,
		Volumes: map[string]string{}, Copies: map[string]change.Stored{},
	}
	for target, copied := range w.Copies {
		state.Copies[copied.Key] = change.Stored{PoolName: w.PoolName, PoolID: copied.PoolID, Token: copied.Token}
		if target == nvramCopy {
			state.NVRAMVolumeID = copied.Key
		} else {
			state.Volumes[target] = copied.Key
		}
	}
	return infer.CreateResponse[BackupState]{ID: w.ID, Output: state}
}

// newBackup is a Backup that is being taken.
type newBackup struct {
	creation *lifecycle.Creation
	args     spec.BackupArgs
	domain   host.Domain
	def      *libvirtxml.Domain
	pool     host.Pool
	backend  virtxml.Backend
	work     *backupWork
	began    time.Time
}

// takeBackup copies a domain's disks to a pool on its own host. It holds the domain's lock, so that it never catches an edit
// halfway. Without a pool in args, the copies go beside the domain's disks.
func takeBackup(ctx context.Context, creation *lifecycle.Creation, args spec.BackupArgs) (_ *backupWork, err error) {
	h, b := creation.Host(), newBackup{creation: creation, args: args, began: time.Now()}
	if b.domain, err = h.Domain(ctx, args.DomainID); host.IsNotFound(err) {
		return nil, fmt.Errorf("domainId: there is no domain %q; give the id of a Domain, or a domain's name", args.DomainID)
	} else if err != nil {
		return nil, err
	}
	unlock, err := b.domain.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if b.def, err = b.domain.Live(ctx); err != nil {
		return nil, err
	}
	if args.Pool == "" {
		err = b.chooseStagingPool(ctx)
	} else {
		err = b.choosePool(ctx, args.Pool)
	}
	if err != nil {
		return nil, err
	}
	token := lifecycle.NewToken()
	b.work = &backupWork{
		ID: b.domain.ID() + "/" + token, Token: token, DomainName: b.def.Name, PoolName: b.pool.Name, Copies: map[string]*volumeWork{},
	}
	return b.work, b.take(ctx)
}

func (b *newBackup) choosePool(ctx context.Context, nameOrUUID string) (err error) {
	b.pool, b.backend, err = poolForNewVolume(ctx, b.creation.Host(), nameOrUUID)
	if err == nil && !b.backend.Type.HoldsFiles() {
		return fmt.Errorf("pool: a backup is made of qcow2 files, and the %s pool %q holds none; use a dir or netfs pool",
			b.backend.Type, b.pool.Name)
	}
	return err
}

func (b *newBackup) chooseStagingPool(ctx context.Context) error {
	targets, err := targetsToBackUp(b.def, b.args.Disks)
	if err != nil {
		return err
	}
	first, err := describeSource(ctx, b.domain.Host(), virtxml.SourceKey(virtxml.DiskAt(b.def, targets[0]).Source))
	if err == nil {
		b.pool, b.backend, err = stagingPool(ctx, b.domain.Host(), first)
	}
	return err
}

func (b newBackup) take(ctx context.Context) error {
	into, err := b.createCopies(ctx)
	if err != nil {
		return err
	}
	copying := capture{domain: b.domain, def: b.def, into: into, quiesce: b.args.Quiesce, record: b.recordCapture}
	if err := b.copyNVRAM(ctx); err != nil {
		return err
	}
	if err := copying.run(ctx); err != nil {
		return err
	}
	b.work.TakenAt, b.work.Quiesced = copying.takenAt.UTC().Format(time.RFC3339), copying.quiesced
	return b.creation.RecordIntent(ctx, b.work)
}

func (b newBackup) recordCapture(ctx context.Context, captured *captureWork) error {
	b.work.Capture = captured
	return b.creation.RecordIntent(ctx, b.work)
}

// targetsToBackUp returns the targets of the disks that the inputs ask for.
func targetsToBackUp(def *libvirtxml.Domain, wanted []spec.Token) ([]string, error) {
	var writable, targets []string
	for _, disk := range virtxml.WritableDisks(def) {
		writable = append(writable, disk.Target.Dev)
	}
	if len(writable) == 0 {
		return nil, fmt.Errorf("domainId: domain %q has no writable disk to back up; give it one first", def.Name)
	}
	if len(wanted) == 0 {
		return writable, nil
	}
	for i, target := range wanted {
		if !slices.Contains(writable, string(target)) {
			return nil, fmt.Errorf("disks[%d]: domain %q has no writable disk %s; use one of: %s",
				i, def.Name, target, lifecycle.ShortList(writable))
		}
		targets = append(targets, string(target))
	}
	return targets, nil
}

// createCopies makes an empty volume for each disk, if the pool has room for what their top files hold.
func (b newBackup) createCopies(ctx context.Context) (map[string]*poolVolume, error) {
	targets, err := targetsToBackUp(b.def, b.args.Disks)
	if err != nil {
		return nil, err
	}
	sizes, needed := map[string]host.DiskSize{}, uint64(0)
	for _, target := range targets {
		if sizes[target], err = b.domain.DiskSize(ctx, target); err != nil {
			return nil, err
		}
		// What a running qcow2 file has allocated is its highest offset, and a device's is all of it.
		volume, err := describeSource(ctx, b.domain.Host(), virtxml.SourceKey(virtxml.DiskAt(b.def, target).Source))
		if err != nil {
			return nil, err
		}
		if volume != nil && !volume.Block {
			needed += min(volume.Allocation, sizes[target].Capacity)
		}
	}
	if err := checkFreeSpace(ctx, b.pool, needed); err != nil {
		return nil, fmt.Errorf("pool: %w", err)
	}
	into := map[string]*poolVolume{}
	for _, target := range targets {
		if into[target], err = b.createCopy(ctx, target, spec.FormatQCOW2, sizes[target].Capacity); err != nil {
			return nil, err
		}
	}
	return into, nil
}

func (b newBackup) createCopy(ctx context.Context, target string, format spec.VolumeFormat, capacity uint64) (*poolVolume, error) {
	const longestDomainName, tokenLength = 180, 6
	domain := strings.ToValidUTF8(b.work.DomainName[:min(len(b.work.DomainName), longestDomainName)], "")
	name := fmt.Sprintf("%s-%s-%s-%s.%s", domain, b.began.UTC().Format("20060102T150405Z"), b.work.Token[:tokenLength], target, format)
	file := virtxml.VolumeFile{Name: spec.Name(name), Format: format, Capacity: capacity, Permissions: b.args.Permissions}
	request := volumeRequest{resourceType: "Volume", pool: b.pool, backend: b.backend, file: file, filledLater: true}
	return request.make(ctx, backupJournal{backup: b, target: target})
}

// backupJournal adds one copy to the journal's entry of a backup.
type backupJournal struct {
	backup newBackup
	target string
}

// RecordIntent records the backup with the copy.
func (j backupJournal) RecordIntent(ctx context.Context, work lifecycle.Work) error {
	j.backup.work.Copies[j.target], _ = work.(*volumeWork)
	return j.backup.creation.RecordIntent(ctx, j.backup.work)
}

// CancelIntent takes the copy out again.
func (j backupJournal) CancelIntent() { delete(j.backup.work.Copies, j.target) }

// copyNVRAM copies the UEFI variables, if the VM has any yet. libvirt reads a file outside any pool only as a domain's
// disk, so this defines a helper for a moment.
func (b newBackup) copyNVRAM(ctx context.Context) error {
	h := b.domain.Host()
	_, file := virtxml.FirmwarePaths(b.def, nil, h.NVRAMDir())
	if file == "" {
		return nil
	}
	disk := virtxml.DiskWith(virtxml.ImageOf(virtxml.VolumeFile{Path: file, Format: spec.FormatRaw}))
	helper, err := DefineHelper(ctx, h, b.work.Token, *disk)
	if err != nil {
		return err
	}
	length, err := helper.DiskLength(ctx, virtxml.HelperTarget(0))
	if host.IsRefusal(err) && !virtxml.IsLive(b.def) {
		return RemoveHelper(ctx, h, b.work.Token) // The VM has never been started.
	}
	if err != nil {
		return err
	}
	variables, err := helper.ReadDisk(ctx, virtxml.HelperTarget(0), length)
	if err != nil {
		return err
	}
	if err := RemoveHelper(ctx, h, b.work.Token); err != nil {
		return err
	}
	volume, err := b.createCopy(ctx, nvramCopy, spec.FormatRaw, length)
	if err != nil {
		return err
	}
	return volume.handle.Upload(ctx, bytes.NewReader(variables))
}
