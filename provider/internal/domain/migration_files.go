package domain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file plans the way of each file that a moving domain needs: its volumes, files outside any pool, its UEFI variables and
// its TPM state.

// planFiles hands the domain's volumes to the carrier, and checks that the destination has the other files.
func (m *migration) planFiles(ctx context.Context) error {
	var loose []string
	for _, def := range []*libvirtxml.Domain{m.vm.instance, m.vm.saved} {
		if def == nil || (def == m.vm.instance && !m.live) {
			continue
		}
		needs, err := m.needsOf(def)
		if err != nil {
			return err
		}
		for _, need := range needs {
			switch err := m.carrier.Add(ctx, need); {
			case errors.Is(err, storage.ErrNoVolume) && !need.Writable:
				loose = append(loose, need.Source)
			case errors.Is(err, storage.ErrNoVolume):
				return fmt.Errorf("the guest writes to %s, and %w; define a pool for its directory, and import it as a Volume", need.Source, err)
			case err != nil:
				return err
			}
		}
	}
	slices.Sort(loose)
	return m.checkLooseFiles(ctx, slices.Compact(loose))
}

// needsOf lists the files that one of the domain's definitions needs.
func (m *migration) needsOf(def *libvirtxml.Domain) (needs []storage.Need, _ error) {
	if displaced := virtxml.Displacements(def); len(displaced) > 0 {
		return nil, fmt.Errorf("the newest data of disk %s is in %s; first declare that file, or merge it back with %s",
			displaced[0].Target, displaced[0].Current, virtxml.MergeCommand(displaced[0].Declared))
	}
	for _, disk := range def.Devices.Disks {
		source := virtxml.SourceKey(disk.Source)
		switch {
		case disk.Source == nil || virtxml.IsOnServer(disk.Source):
			continue
		case disk.Source.Network != nil || (source == "" && disk.Device != "cdrom" && disk.Device != "floppy"):
			return nil, fmt.Errorf("disk %s is served by the host itself, or is a device of it; detach it first", disk.Target.Dev)
		case source == "":
			continue
		}
		need := storage.Need{Source: source, Domain: m.vm.UUID, Writable: disk.ReadOnly == nil, TakeAlong: m.mayTakeAlong(def, &disk)}
		if def == m.vm.instance && need.Writable && disk.Driver != nil {
			need.Mirror, need.Format = disk.Target.Dev, disk.Driver.Type
			need.Discards = virtxml.DiskOptions(&disk, spec.DomainDisk{}).Discard
		}
		needs = append(needs, need)
	}
	for _, file := range virtxml.BootFiles(def) {
		replaced := file == virtxml.IgnitionFile(def) && m.vm.args.Ignition != m.plan.next.Ignition
		needs = append(needs, storage.Need{Source: file, Domain: m.vm.UUID, TakeAlong: replaced})
	}
	return needs, nil
}

// mayTakeAlong reports whether a disk's volume may have had no chance to ask for the move. Nothing orders an attachment's volume
// before the domain, and one that leaves the domain's inputs is deleted only afterwards.
func (m *migration) mayTakeAlong(def *libvirtxml.Domain, disk *libvirtxml.DomainDisk) bool {
	record, next := m.vm.record, m.plan.next
	if def == m.vm.instance {
		record = m.vm.instanceRecord
	}
	if recorded, declared := record.Disk(disk); declared {
		return !slices.ContainsFunc(next.Disks, func(d spec.DomainDisk) bool { return recorded.SpelledAs(d.Source()) })
	}
	if hasSeedAt(record, disk.Target.Dev) {
		return !record.Seed.SpelledAs(next.CloudInit)
	}
	listed := slices.ContainsFunc(virtxml.AttachmentsOf(m.vm.saved), func(a virtxml.RecordedAttachment) bool { return a.Is(disk) })
	return listed || virtxml.IsAttachment(disk)
}

// checkLooseFiles refuses a destination that lacks one of the files outside any pool, which a program names by their path and a
// guest only reads. libvirt looks at such a file only as a domain's disk, so this defines a helper for a moment.
func (m *migration) checkLooseFiles(ctx context.Context, files []string) error {
	if len(files) == 0 {
		return nil
	}
	if err := m.transit.Record(ctx); err != nil {
		return err
	}
	var disks []libvirtxml.DomainDisk
	for _, file := range files {
		disks = append(disks, *virtxml.DiskWith(virtxml.ImageOf(virtxml.VolumeFile{Path: file, Format: spec.FormatRaw})))
	}
	helper, err := storage.DefineHelper(ctx, m.to.Host, m.work.Token, disks...)
	if err != nil {
		return err
	}
	var missing []string
	for i, file := range files {
		if _, err := helper.DiskLength(ctx, virtxml.HelperTarget(i)); host.IsRefusal(err) {
			missing = append(missing, file)
		} else if err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("that host lacks %s, and only volumes move; put the same there first", lifecycle.ShortList(missing))
	}
	return storage.RemoveHelper(ctx, m.to.Host, m.work.Token)
}

// stateFiles is a file of UEFI variables, or the directory of a TPM's state.
type stateFiles struct {
	Directory string `json:"directory"`
	// Name is empty for all the files of a TPM's directory.
	Name string `json:"name,omitempty"`
	// Streamed says that QEMU sends the content.
	Streamed bool `json:"streamed,omitempty"`
	// Shared says that the destination had the same content before, and so may have the very same files. They stay on both hosts.
	Shared bool `json:"shared,omitempty"`
	// Kept says that another domain on the source has them too.
	Kept bool `json:"kept,omitempty"`
}

func (f stateFiles) isTPM() bool { return f.Name == "" }

func (f stateFiles) on(h *host.Host, token string) storage.Directory {
	return storage.Directory{Host: h, Path: f.Directory, Token: token}
}

func (f stateFiles) includes(name string) bool { return f.isTPM() || name == f.Name }

func (f stateFiles) read(ctx context.Context, h *host.Host, token string) (map[string][]byte, error) {
	return f.on(h, token).Read(ctx, func(name string) bool { return f.includes(name) && name != ".lock" })
}

// remove deletes the files on one host, and the directories that libvirt has for a TPM alone.
func (f stateFiles) remove(ctx context.Context, h *host.Host, token string) error {
	directory := f.on(h, token)
	if err := directory.Delete(ctx, f.includes); err != nil || !f.isTPM() {
		return err
	}
	if err := directory.RemoveIfEmpty(ctx); err != nil {
		return err
	}
	directory.Path = path.Dir(directory.Path)
	return directory.RemoveIfEmpty(ctx)
}

// listStateFiles lists what holds the domain's UEFI variables and TPM state, those of its earlier firmwares and TPMs too.
func (m *migration) listStateFiles(ctx context.Context) (list []stateFiles, _ error) {
	v := m.vm
	kept, err := v.nvramOfOthers(ctx, "")
	if err != nil {
		return nil, err
	}
	var streamed string
	if m.live {
		_, streamed = virtxml.FirmwarePaths(v.instance, nil, m.from.NVRAMDir())
	}
	files := append(v.ownNVRAM(), v.nvramPath(), streamed)
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		isVolume, err := m.carrier.Expects(ctx, file)
		if isVolume {
			err = m.carrier.Add(ctx, storage.Need{Source: file, Domain: v.UUID})
		} else if file != "" {
			list = append(list, stateFiles{
				Directory: path.Dir(file), Name: path.Base(file), Streamed: file == streamed, Kept: slices.Contains(kept, file),
			})
		}
		if err != nil {
			return nil, err
		}
	}
	current, versions := virtxml.TPMStateVersions(v.saved)
	streamed = ""
	if m.live {
		streamed, _ = virtxml.TPMStateVersions(v.instance)
	}
	directory := m.from.TPMDir(v.ID())
	if directory == "" || virtxml.HasTPMStateElsewhere(v.saved) {
		if current != streamed {
			return nil, errors.New("its TPM state is not where the system daemon keeps that by default, and so can only move live")
		}
		return list, nil
	}
	for _, version := range slices.Compact(slices.Sorted(slices.Values(append(versions, current, streamed)))) {
		if version != "" {
			list = append(list, stateFiles{Directory: path.Join(directory, version), Streamed: version == streamed})
		}
	}
	return list, nil
}

// planStateFiles refuses a destination that has other files in their place. Only those that it lacks go on record as ours.
func (m *migration) planStateFiles(ctx context.Context) error {
	list, err := m.listStateFiles(ctx)
	if err != nil || len(list) == 0 {
		return err
	}
	if err := m.transit.Record(ctx); err != nil {
		return err
	}
	for i, files := range list {
		there, err := files.read(ctx, m.to.Host, m.work.Token)
		if err != nil {
			return err
		}
		if len(there) == 0 {
			continue
		}
		here, err := files.read(ctx, m.from.Host, m.work.Token)
		if err != nil {
			return err
		}
		if !maps.EqualFunc(here, there, bytes.Equal) {
			return fmt.Errorf("that host has other UEFI variables or TPM state at %s; if no domain there needs that, delete it",
				path.Join(files.Directory, files.Name))
		}
		list[i].Shared = true
		infer.GetLogger(ctx).Warningf("both hosts have %s, which may be shared storage, so it stays", path.Join(files.Directory, files.Name))
	}
	m.work.StateFiles = list
	return nil
}

// copyStateFiles copies those that QEMU does not send. Files that seemed shared are read again, since a guest that has been shut
// down meanwhile has changed them.
func (m *migration) copyStateFiles(ctx context.Context) error {
	for _, files := range m.work.StateFiles {
		if files.Streamed {
			continue
		}
		contents, err := files.read(ctx, m.from.Host, m.work.Token)
		if err != nil {
			return err
		}
		if files.Shared {
			there, err := files.read(ctx, m.to.Host, m.work.Token)
			if err != nil {
				return err
			}
			if !maps.EqualFunc(contents, there, bytes.Equal) {
				return fmt.Errorf("that host has an older copy of %s; delete it", path.Join(files.Directory, files.Name))
			}
		} else if len(contents) > 0 {
			if err := files.on(m.to.Host, m.work.Token).Write(ctx, contents); err != nil {
				return err
			}
		}
	}
	return nil
}
