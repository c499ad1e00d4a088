package storage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// This file decides whether a file is the top of its chain, and so may be written to.

// diskFile is a file that a disk can have.
type diskFile struct {
	host *host.Host
	name string // for messages
	keys []usage.Key
	// volume is nil for a file outside any pool.
	volume *poolVolume
	// leaving is the UUID of a domain that is about to be deleted, so that its managed save does not count.
	leaving string
}

func looseFile(h *host.Host, source string) diskFile {
	return diskFile{host: h, name: source, keys: []usage.Key{usage.FileKey(source)}}
}

func (v *poolVolume) file() diskFile {
	return diskFile{host: v.handle.Host(), name: fmt.Sprintf("volume %q", v.Name), keys: v.keys(), volume: v}
}

// checkWritable refuses a file that others lie over or have taken the place of, or that the guest of a managed save
// writes to. It looks at the recent surveys first, so that a run which makes many VMs does not read the whole host for each.
func (f diskFile) checkWritable(ctx context.Context) error {
	if f.volume != nil {
		if err := awaitBusyPools(ctx, f.volume); err != nil {
			return err
		}
	}
	if f.checkWritableAt(ctx, usage.RecentAge) == nil {
		return nil
	}
	return f.checkWritableAt(ctx, 0)
}

func (f diskFile) checkWritableAt(ctx context.Context, maxAge time.Duration) error {
	domains := usage.Domains
	if maxAge > 0 {
		domains = usage.RecentDomains
	}
	index, err := domains(ctx, f.host)
	if err != nil {
		return err
	}
	for _, use := range index.Of(f.keys...) {
		if use.View == host.ViewManagedSave && use.Writes() && use.Domain.ID() != f.leaving {
			return fmt.Errorf("%s is still a disk in %s, whose guest would damage it when it resumes; start that VM and shut it "+
				"down, or discard its memory with `virsh managedsave-remove`", f.name, use)
		}
	}
	above, err := f.filesAbove(ctx, index, maxAge)
	if err != nil || len(above) == 0 {
		return err
	}
	return fmt.Errorf("%s is not the top of its chain, so a guest would see old data and damage what lies over it: %s; "+
		"attach that file instead, merge it back, or set readOnly", f.name, lifecycle.ShortList(above))
}

// filesAbove describes each file that lies over this one, or that holds its disk's data now.
func (f diskFile) filesAbove(ctx context.Context, index *usage.Index, maxAge time.Duration) (above []string, _ error) {
	for _, use := range topsOf(index.Of(f.keys...)) {
		above = append(above, fmt.Sprintf("%s has %s", use, use.Disk.Top))
	}
	if len(above) == 0 {
		newer, err := f.successor(ctx, index)
		if err != nil {
			return nil, err
		}
		if newer.File != "" {
			above = append(above, fmt.Sprintf("its disk's newer data is in %s (%s)", newer.File, newer.forgetHint()))
		}
	}
	if f.volume == nil {
		return above, nil
	}
	overlays, err := overlaysOf(ctx, f.volume, maxAge)
	return append(above, overlays.users...), err
}

// topsOf returns the uses by disks whose guest reads and writes another file.
func topsOf(uses []usage.Use) []usage.Use {
	return slices.DeleteFunc(uses, func(use usage.Use) bool { return use.Disk == nil || use.Disk.Top == "" })
}
