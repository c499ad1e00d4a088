package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file has QEMU copy a running domain's disks into files that exist already.

// StartBlockCopy begins to mirror a disk's top file. The copy of an overlay must be an overlay on the same base.
func (d Domain) StartBlockCopy(ctx context.Context, target string, to virtxml.DiskImage, overlay bool) error {
	flags := libvirt.DomainBlockCopyReuseExt | libvirt.DomainBlockCopyTransientJob
	if overlay {
		flags |= libvirt.DomainBlockCopyShallow
	}
	return d.doSlow(ctx, "copy disk "+target+" of", func(l *libvirt.Libvirt) error {
		doc, err := virtxml.DiskWith(to).Marshal()
		if err != nil {
			return err
		}
		return l.DomainBlockCopy(d.Domain, target, doc, nil, flags)
	})
}

// BlockJobProgress returns the bytes of a disk's job, which are zero if it has none. Only the domain's XML shows that a
// copy is ready.
func (d Domain) BlockJobProgress(ctx context.Context, target string) (waiter.Progress, error) {
	progress, err := call(ctx, d.host, func(l *libvirt.Libvirt) (progress waiter.Progress, err error) {
		_, _, _, progress.Done, progress.Total, err = l.DomainGetBlockJobInfo(d.Domain, target, 0)
		return progress, err
	})
	return progress, domainError("follow the job of disk "+target+" of", d.Name, err)
}

// Pivot makes a disk go on with its ready copy. libvirt puts that in the saved definition too.
func (d Domain) Pivot(ctx context.Context, target string) error {
	return d.doSlow(ctx, "switch to the copy of disk "+target+" of", func(l *libvirt.Libvirt) error {
		return l.DomainBlockJobAbort(d.Domain, target, libvirt.DomainBlockJobAbortPivot)
	})
}

// AbortBlockJob ends a disk's job. The disk keeps its file.
func (d Domain) AbortBlockJob(ctx context.Context, target string) error {
	return d.doSlow(ctx, "end the job of disk "+target+" of", func(l *libvirt.Libvirt) error {
		return l.DomainBlockJobAbort(d.Domain, target, 0)
	})
}

// BeginBackup starts to copy disks as they are at this instant. The guest goes on writing meanwhile.
func (d Domain) BeginBackup(ctx context.Context, backup *libvirtxml.DomainBackup) error {
	return d.doSlow(ctx, "back up", func(l *libvirt.Libvirt) error {
		doc, err := backup.Marshal()
		if err != nil {
			return err
		}
		return l.DomainBackupBegin(d.Domain, doc, nil, libvirt.DomainBackupBeginReuseExternal)
	})
}

// BackupFiles lists the files that the domain's backup job writes to. It is empty without such a job.
func (d Domain) BackupFiles(ctx context.Context) ([]string, error) {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainBackupGetXMLDesc(d.Domain, 0) })
	if HasCode(err, libvirt.ErrNoDomainBackup, libvirt.ErrOperationInvalid) {
		return nil, nil
	}
	var backup libvirtxml.DomainBackup
	if err == nil {
		err = backup.Unmarshal(doc)
	}
	return virtxml.BackupFiles(&backup), domainError("read the backup job of", d.Name, err)
}

// ErrJobFailed means that a job is over without having finished.
var ErrJobFailed = errors.New("the job ended before the copy was whole")

// BackupProgress follows the job that BeginBackup has started. It is finished only if libvirt says that it succeeded.
func (d Domain) BackupProgress(ctx context.Context) (waiter.Progress, error) {
	stats, err := d.jobStats(ctx, 0)
	if err == nil && !stats.isBackup() {
		stats, err = d.jobStats(ctx, libvirt.DomainJobStatsCompleted|libvirt.DomainJobStatsKeepCompleted)
		if err == nil && (!stats.isBackup() || stats.kind != libvirt.DomainJobCompleted) {
			err = stats.failure()
		}
	}
	done, _ := stats.values[libvirt.DomainJobDiskProcessed].(uint64)
	total, _ := stats.values[libvirt.DomainJobDiskTotal].(uint64)
	return waiter.Progress{Done: done, Total: total, Finished: stats.kind == libvirt.DomainJobCompleted}, domainError("back up", d.Name, err)
}

type jobStats struct {
	kind   libvirt.DomainJobType
	values map[string]any
}

func (d Domain) jobStats(ctx context.Context, flags libvirt.DomainGetJobStatsFlags) (jobStats, error) {
	return call(ctx, d.host, func(l *libvirt.Libvirt) (jobStats, error) {
		kind, params, err := l.DomainGetJobStats(d.Domain, flags)
		stats := jobStats{kind: libvirt.DomainJobType(kind), values: map[string]any{}}
		for _, param := range params {
			stats.values[param.Field] = param.Value.I
		}
		return stats, err
	})
}

func (s jobStats) isBackup() bool {
	return s.values[libvirt.DomainJobOperationStr] == int32(libvirt.DomainJobOperationStrBackup)
}

func (s jobStats) failure() error {
	if reason, given := s.values[libvirt.DomainJobErrmsg].(string); given && s.isBackup() {
		return fmt.Errorf("%w: %s", ErrJobFailed, reason)
	}
	return ErrJobFailed
}

// AbortJob asks libvirt to end the domain's job, such as a backup. That takes a moment longer.
func (d Domain) AbortJob(ctx context.Context) error {
	return d.doSlow(ctx, "end the job of", func(l *libvirt.Libvirt) error { return l.DomainAbortJob(d.Domain) })
}

// DiskSize is what libvirt measures of a domain's disk.
type DiskSize struct {
	// Capacity is the size that the guest sees, and Allocation how much the top file holds.
	Capacity, Allocation uint64
}

// DiskSize measures a disk, whether or not the domain runs.
func (d Domain) DiskSize(ctx context.Context, target string) (DiskSize, error) {
	size, err := call(ctx, d.host, func(l *libvirt.Libvirt) (size DiskSize, err error) {
		size.Allocation, size.Capacity, _, err = l.DomainGetBlockInfo(d.Domain, target, 0)
		return size, err
	})
	return size, domainError("measure disk "+target+" of", d.Name, err)
}

// ReadDisk returns the first bytes of a raw disk of a stopped domain.
func (d Domain) ReadDisk(ctx context.Context, target string, length uint64) ([]byte, error) {
	const portion = 1 << 20
	content, err := call(ctx, d.host, func(l *libvirt.Libvirt) (content []byte, _ error) {
		for at := uint64(0); at < length; at += portion {
			read, err := l.DomainBlockPeek(d.Domain, target, at, uint32(min(portion, length-at)), 0)
			if err != nil {
				return nil, err
			}
			content = append(content, read...)
		}
		return content, nil
	})
	return content, domainError("read disk "+target+" of", d.Name, err)
}

// StartPaused starts a transient domain whose guest never runs. It lasts until release is called, or this process dies.
func (h *Host) StartPaused(ctx context.Context, def *libvirtxml.Domain) (_ Domain, release func(), _ error) {
	doc, err := def.Marshal()
	if err != nil {
		return Domain{}, nil, domainError("write", def.Name, err)
	}
	own := h.connect()
	run := func(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
		_, err := own.run(ctx, fn)
		return err
	}
	handle, err := callWith(ctx, run, func(l *libvirt.Libvirt) (libvirt.Domain, error) {
		return l.DomainCreateXML(doc, libvirt.DomainStartPaused|libvirt.DomainStartAutodestroy)
	})
	if err != nil {
		own.close()
		return Domain{}, nil, domainError("start", def.Name, err)
	}
	return Domain{Domain: handle, host: h}, own.close, nil
}
