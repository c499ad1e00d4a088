package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file copies a VM's disks as they are at one instant, for a Backup and for a clone of a running VM's disk.

// captureWork is what a capture may leave behind, besides its volumes.
type captureWork struct {
	Domain string `json:"domain"`
	// Token names the helper, which stands in for a stopped VM.
	Token string   `json:"token"`
	Files []string `json:"files"`
	// Frozen is set from just before the guest is frozen until it has been thawed.
	Frozen bool `json:"frozen,omitempty"`
}

// capture is one copy of a domain's disks. Its caller holds the domain's lock.
type capture struct {
	domain host.Domain
	// def is the running domain, or the saved definition of a stopped one.
	def *libvirtxml.Domain
	// into has an empty volume of each disk's size, by target.
	into map[string]*poolVolume
	// quiesce is nil if the guest is to be frozen only if it has an agent.
	quiesce *bool
	// record writes the work to the journal.
	record func(context.Context, *captureWork) error

	work     *captureWork
	takenAt  time.Time
	quiesced bool
}

// run fills the volumes. After an error, the work's Undo ends the job.
func (c *capture) run(ctx context.Context) error {
	h := c.domain.Host()
	c.work = &captureWork{Domain: c.domain.ID(), Token: lifecycle.NewToken()}
	files := map[string]virtxml.DiskImage{}
	for target, volume := range c.into {
		files[target], c.work.Files = virtxml.ImageOf(volume.VolumeFile), append(c.work.Files, path.Clean(volume.Path))
	}
	if err := c.record(ctx, c.work); err != nil {
		return err
	}
	if virtxml.IsLive(c.def) {
		if err := c.beginLive(ctx, virtxml.Backup(c.def, files)); err != nil {
			return err
		}
		return followBackup(ctx, c.domain)
	}
	var disks []libvirtxml.DomainDisk
	held := map[string]virtxml.DiskImage{}
	for target, file := range files {
		held[virtxml.HelperTarget(len(disks))], disks = file, append(disks, *virtxml.DiskAt(c.def, target))
	}
	helper, release, err := startHelper(ctx, h, c.work.Token, disks...)
	if err != nil {
		return err
	}
	defer release()
	live, err := helper.Live(ctx)
	if err != nil {
		return err
	}
	c.takenAt = time.Now()
	if err := helper.BeginBackup(ctx, virtxml.Backup(live, held)); err != nil {
		return err
	}
	if err := followBackup(ctx, helper); err != nil {
		return err
	}
	return StopHelper(ctx, h, c.work.Token)
}

func followBackup(ctx context.Context, domain host.Domain) error {
	return waiter.Follow(ctx, waiter.Job{
		What: "the copy", Look: domain.BackupProgress, Transient: host.IsConnection, Status: infer.GetLogger(ctx).InfoStatus,
	})
}

// beginLive starts the job. The guest is frozen only for that moment, since QEMU keeps the old data of what it writes later.
func (c *capture) beginLive(ctx context.Context, backup *libvirtxml.DomainBackup) error {
	if err := c.freeze(ctx); err != nil {
		return err
	}
	c.takenAt = time.Now()
	if err := c.domain.BeginBackup(ctx, backup); err != nil {
		return err
	}
	return c.thaw(ctx)
}

// freeze freezes the guest if it should and can. Where quiesce is omitted, a guest that cannot costs only a warning.
func (c *capture) freeze(ctx context.Context) error {
	required := c.quiesce != nil && *c.quiesce
	if !required && (c.quiesce != nil || !virtxml.AgentConnected(c.def)) {
		return nil
	}
	err := c.awaitThawed(ctx)
	if err == nil {
		c.work.Frozen = true
		if err := c.record(ctx, c.work); err != nil {
			return err
		}
		err = c.domain.Freeze(context.WithoutCancel(ctx)) // or the thaw after Ctrl-C could overtake it
	}
	switch c.quiesced = err == nil; {
	case c.quiesced || host.IsConnection(err) || ctx.Err() != nil:
		return err
	case required:
		return fmt.Errorf("quiesce: %w; the guest must be running, with qemu-guest-agent, or else remove quiesce", err)
	default:
		infer.GetLogger(ctx).Warningf("the guest is not frozen, so the copy is as after a power cut: %v", err)
		return c.thaw(ctx) // A freeze that got no answer may yet be carried out.
	}
}

// awaitThawed waits while another tool has the guest frozen, because thawing it would spoil that tool's backup.
func (c *capture) awaitThawed(ctx context.Context) error {
	const patience = 30 * time.Second
	if power, err := c.domain.Power(ctx); err != nil || power != spec.Running {
		return errors.Join(err, fmt.Errorf("domain %q is %s", c.domain.Name, power))
	}
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("the agent of domain %q", c.domain.Name), Pending: []string{"frozen"}, Target: []string{"thawed"},
		Timeout: patience, Status: infer.GetLogger(ctx).InfoStatus,
		Transient: func(err error) bool { return errors.Is(err, host.ErrNoAgent) && virtxml.AgentConnected(c.def) },
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			if frozen, err := c.domain.Frozen(ctx); !frozen {
				return waiter.Observation[struct{}]{State: "thawed"}, err
			}
			return waiter.Observation[struct{}]{State: "frozen", Detail: "something else has frozen the guest"}, nil
		},
	})
	return err
}

func (c *capture) thaw(ctx context.Context) error {
	if !c.work.Frozen {
		return nil
	}
	if err := c.work.thaw(ctx, c.domain.Host()); err != nil {
		return err
	}
	return c.record(ctx, c.work)
}

// thaw thaws the guest if this work may have frozen it. It outlasts a lost connection and a restart of the daemon.
func (w *captureWork) thaw(ctx context.Context, h *host.Host) error {
	if !w.Frozen {
		return nil
	}
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: "the guest to thaw", Target: []string{"thawed"}, Gone: host.IsNotFound, Status: infer.GetLogger(ctx).InfoStatus,
		Transient: func(err error) bool { return host.IsConnection(err) || errors.Is(err, host.ErrNoAgent) },
		Hint:      fmt.Sprintf("the guest may still be frozen, which `virsh domfsthaw %s` ends", w.Domain),
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			thawed := waiter.Observation[struct{}]{State: "thawed"}
			domain, err := h.Domain(ctx, w.Domain)
			if err != nil {
				return thawed, err
			}
			switch power, err := domain.Power(ctx); {
			case err != nil || power == spec.ShutOff:
				return thawed, err
			case power == spec.Paused:
				return thawed, fmt.Errorf("the guest of domain %q may be frozen, and cannot be thawed while it is paused; run "+
					"`virsh resume %[1]s`, and update again", domain.Name)
			}
			if err := domain.Thaw(ctx); !errors.Is(err, host.ErrGuestForbids) {
				return thawed, err
			}
			return thawed, nil // It has not let itself be frozen either.
		},
	})
	w.Frozen = err != nil
	return err
}

// undo thaws the guest, and ends the job if it is this work's. w may be nil.
func (w *captureWork) undo(ctx context.Context, h *host.Host) error {
	if w == nil {
		return nil
	}
	if err := w.thaw(ctx, h); err != nil {
		return err
	}
	if err := StopHelper(ctx, h, w.Token); err != nil {
		return err
	}
	domain, err := h.Domain(ctx, w.Domain)
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	_, err = waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("the backup job of domain %q to end", domain.Name), Pending: []string{"running"}, Target: []string{"ended"},
		Gone: host.IsNotFound, Status: infer.GetLogger(ctx).InfoStatus,
		Transient: func(err error) bool { return host.HasCode(err, host.CodeOperationInvalid) }, // It has just ended.
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			files, err := domain.BackupFiles(ctx)
			if !slices.ContainsFunc(files, func(file string) bool { return slices.Contains(w.Files, file) }) {
				return waiter.Observation[struct{}]{State: "ended"}, err
			}
			return waiter.Observation[struct{}]{State: "running"}, domain.AbortJob(ctx)
		},
	})
	return err
}
