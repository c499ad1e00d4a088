package domain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file judges a deletion by what the domain really has. A preview knows only the state.

// plannedReplacements holds the replacements that this run has announced, by the old domain's name, because the engine does
// not tell Delete why it is called. Only refusals, and keeping a file, rest on it.
type plannedReplacements struct{ sync.Map }

// plannedReplacement is the VM that is to take another's place.
type plannedReplacement struct {
	next    spec.DomainArgs
	allowed bool
	// elsewhere is set if it names another host, where its new disks are.
	elsewhere bool
}

func plannedReplacementOf(h *host.Host, name spec.Name) (plannedReplacement, bool) {
	stored, _ := host.Local[plannedReplacements](h).Load(name)
	planned, found := stored.(plannedReplacement)
	return planned, found
}

// domainData is what a domain has that a new one would not get.
type domainData struct {
	nvram, tpm, managedSave bool
	snapshots               []string
	placements              []virtxml.Placement
}

// refusal says why the replacement must not delete a domain that has this data, or nothing if it may.
func (p plannedReplacement) refusal(has domainData) string {
	for _, placed := range has.placements {
		declared := virtxml.RecordedDisk{Source: placed.Declared}
		writes := func(d spec.DomainDisk) bool { return declared.SpelledAs(d.Source()) && !d.ReadOnly }
		if placed.Current != placed.Declared && slices.ContainsFunc(p.next.Disks, writes) {
			return fmt.Sprintf("the new one would get %s, whose newer data is in %s; first declare that file, or merge it back with %s",
				placed.Declared, placed.Current, virtxml.MergeCommand(placed.Declared))
		}
	}
	var lost []string
	if has.nvram {
		lost = append(lost, "UEFI variables")
	}
	if has.tpm {
		lost = append(lost, "TPM state")
	}
	if has.managedSave {
		lost = append(lost, "managed save")
	}
	if len(has.snapshots) > 0 {
		lost = append(lost, "snapshots "+lifecycle.ShortList(has.snapshots))
	}
	if p.allowed || len(lost) == 0 {
		return ""
	}
	return "that erases its " + strings.Join(lost, " and ") + "; undo the change, or set allowReplace to accept that"
}

// checkDeletion refuses a replacement that would lose more than its preview could see, and warns of lost snapshots. name is
// the domain's in the state.
func (v *vm) checkDeletion(ctx context.Context, name spec.Name) error {
	snapshots, err := v.SnapshotDefinitions(ctx)
	if err != nil {
		return err
	}
	has := domainData{
		nvram: len(v.ownNVRAM()) > 0, tpm: virtxml.HasTPMState(v.saved), managedSave: v.hasManagedSave(),
		snapshots: slices.Collect(maps.Keys(snapshots)),
	}
	if planned, replaced := plannedReplacementOf(v.Host(), name); replaced {
		if has.placements, err = v.placements(); err != nil {
			return err
		}
		if reason := planned.refusal(has); reason != "" {
			return fmt.Errorf("domain %q is not replaced, because %s", v.Name, reason)
		}
		if err := v.checkNextDisks(ctx, planned, has); err != nil {
			return fmt.Errorf("domain %q is not replaced, because %w", v.Name, err)
		}
		v.warnOfOthersDisks(ctx)
	}
	if has.managedSave {
		infer.GetLogger(ctx).Warningf("the managed save of domain %q is discarded, with what its guest had not yet written", v.Name)
	}
	if len(has.snapshots) > 0 {
		infer.GetLogger(ctx).Warningf("libvirt forgets the snapshots %s with domain %q; their data stays in its disks",
			lifecycle.ShortList(has.snapshots), v.Name)
	}
	return nil
}

// checkNextDisks fails if a new domain would refuse one of its disks, or take one of this one's for another format.
func (v *vm) checkNextDisks(ctx context.Context, planned plannedReplacement, has domainData) error {
	for _, disk := range planned.next.Disks {
		if disk.Source() == "" || disk.URL != "" || disk.RBD != nil {
			continue
		}
		i := slices.IndexFunc(has.placements, func(p virtxml.Placement) bool {
			return virtxml.RecordedDisk{Source: p.Current}.SpelledAs(disk.Source())
		})
		if i < 0 && planned.elsewhere {
			continue
		}
		image, err := v.nextDiskImage(ctx, disk)
		if err != nil {
			return fmt.Errorf("the new one cannot get %s: %w", disk.Source(), err)
		}
		if i < 0 || disk.Format != "" {
			continue
		}
		if had := has.placements[i].Format; had != "" && image.Format != had {
			return fmt.Errorf("it has %s as %s, and the new one would take that for %s; set format on the disk", disk.Source(), had, image.Format)
		}
	}
	return nil
}

// nextDiskImage is diskImage as it will answer once this domain and its managed save are gone.
func (v *vm) nextDiskImage(ctx context.Context, disk spec.DomainDisk) (virtxml.DiskImage, error) {
	reading := disk
	reading.ReadOnly = true
	image, err := diskImage(ctx, v.Host(), reading)
	if err != nil || !disk.Writable() {
		return image, err
	}
	return image, storage.CheckWritableAfter(ctx, v.Domain, virtxml.SourceKey(image.Source))
}

// warnOfOthersDisks names the disks that other stacks and tools have attached, which a replacement does not get.
func (v *vm) warnOfOthersDisks(ctx context.Context) {
	var files []string
	for _, disk := range v.saved.Devices.Disks {
		if _, declared := v.record.Disk(&disk); !declared && disk.ReadOnly == nil {
			files = append(files, fileOf(&disk))
		}
	}
	if len(files) > 0 {
		infer.GetLogger(ctx).Warningf("domain %q has more than is in disks, so attach those of other stacks and tools to its "+
			"replacement again: %s", v.Name, lifecycle.ShortList(files))
	}
}
