package host

import (
	"context"
	"encoding/xml"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func (d Domain) snapshot(name string) libvirt.DomainSnapshot {
	return libvirt.DomainSnapshot{Name: name, Dom: d.Domain}
}

// Snapshot reads one of the domain's snapshots.
func (d Domain) Snapshot(ctx context.Context, name string) (virtxml.Snapshot, error) {
	var snapshot virtxml.Snapshot
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainSnapshotGetXMLDesc(d.snapshot(name), 0) })
	if err == nil {
		err = xml.Unmarshal([]byte(doc), &snapshot)
	}
	return snapshot, domainError(fmt.Sprintf("read snapshot %q of", name), d.Name, err)
}

// TakeSnapshot takes an internal snapshot, with the memory of a running domain. Like a copy, that has no deadline.
func (d Domain) TakeSnapshot(ctx context.Context, name, description string) error {
	doc, err := (&libvirtxml.DomainSnapshot{Name: name, Description: description}).Marshal()
	if err == nil {
		err = d.host.streamCopy(ctx, func(l *libvirt.Libvirt) error {
			_, err := l.DomainSnapshotCreateXML(d.Domain, doc, 0)
			return err
		})
	}
	return domainError("snapshot", d.Name, err)
}

// DescribeSnapshot changes a snapshot's description, and neither its data nor which snapshot is the current one.
func (d Domain) DescribeSnapshot(ctx context.Context, name, description string) error {
	return d.doSlow(ctx, fmt.Sprintf("describe snapshot %q of", name), func(l *libvirt.Libvirt) error {
		return d.editSnapshot(l, name, func(doc string) (string, error) { return virtxml.DescribeSnapshot(doc, description) })
	})
}

// EditSnapshots defines again each snapshot whose XML edit changes. Their data stays, and so does which is the current one.
func (d Domain) EditSnapshots(ctx context.Context, edit func(string) (string, error)) error {
	return d.doSlow(ctx, "edit the snapshots of", func(l *libvirt.Libvirt) error {
		snapshots, _, err := l.DomainListAllSnapshots(d.Domain, 1, 0)
		for _, snapshot := range snapshots {
			if err := d.editSnapshot(l, snapshot.Name, edit); IgnoreNotFound(err) != nil {
				return err
			}
		}
		return err
	})
}

func (d Domain) editSnapshot(l *libvirt.Libvirt, name string, edit func(string) (string, error)) error {
	before, err := l.DomainSnapshotGetXMLDesc(d.snapshot(name), uint32(libvirt.DomainSnapshotXMLSecure))
	if err != nil {
		return err
	}
	after, err := edit(before)
	if err != nil || after == before {
		return err
	}
	current, err := l.DomainSnapshotIsCurrent(d.snapshot(name), 0)
	if err != nil {
		return err
	}
	_, err = l.DomainSnapshotCreateXML(d.Domain, after, redefineFlags(current != 0))
	return err
}

// redefineFlags returns the flags that define a snapshot whose data exists already, as the current one or not.
func redefineFlags(current bool) uint32 {
	if current {
		return uint32(libvirt.DomainSnapshotCreateRedefine | libvirt.DomainSnapshotCreateCurrent)
	}
	return uint32(libvirt.DomainSnapshotCreateRedefine)
}

// SnapshotXML returns a snapshot in libvirt's own text.
func (d Domain) SnapshotXML(ctx context.Context, name string) (string, error) {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainSnapshotGetXMLDesc(d.snapshot(name), uint32(libvirt.DomainSnapshotXMLSecure))
	})
	return doc, domainError(fmt.Sprintf("read snapshot %q of", name), d.Name, err)
}

// DefineSnapshot tells libvirt of a snapshot whose data the domain's disks hold already, and makes it the current one.
func (d Domain) DefineSnapshot(ctx context.Context, doc string) error {
	return d.doSlow(ctx, "define a snapshot of", func(l *libvirt.Libvirt) error {
		_, err := l.DomainSnapshotCreateXML(d.Domain, doc, redefineFlags(true))
		return err
	})
}

// SnapshotNames lists the domain's snapshots, each after its parent.
func (d Domain) SnapshotNames(ctx context.Context) ([]string, error) {
	names, err := call(ctx, d.host, func(l *libvirt.Libvirt) (names []string, _ error) {
		snapshots, _, err := l.DomainListAllSnapshots(d.Domain, 1, uint32(libvirt.DomainSnapshotListTopological))
		for _, snapshot := range snapshots {
			names = append(names, snapshot.Name)
		}
		return names, err
	})
	return names, domainError("list the snapshots of", d.Name, err)
}

// CopySnapshotsTo defines the domain's snapshots, as edit changes them, for the same domain on another host, whose disks hold their
// data already.
func (d Domain) CopySnapshotsTo(ctx context.Context, other Domain, edit func(string) (string, error)) error {
	names, err := d.SnapshotNames(ctx)
	for _, name := range names {
		if err := d.copySnapshotTo(ctx, name, other, edit); err != nil {
			return err
		}
	}
	return err
}

func (d Domain) copySnapshotTo(ctx context.Context, name string, other Domain, edit func(string) (string, error)) error {
	doc, err := d.SnapshotXML(ctx, name)
	if err == nil {
		doc, err = edit(doc)
	}
	if err != nil {
		return err
	}
	current, err := call(ctx, d.host, func(l *libvirt.Libvirt) (int32, error) { return l.DomainSnapshotIsCurrent(d.snapshot(name), 0) })
	if err != nil {
		return domainError(fmt.Sprintf("read snapshot %q of", name), d.Name, err)
	}
	return other.doSlow(ctx, fmt.Sprintf("define snapshot %q of", name), func(l *libvirt.Libvirt) error {
		_, err := l.DomainSnapshotCreateXML(other.Domain, doc, redefineFlags(current != 0))
		return err
	})
}

// RevertTo takes a stopped domain back to a snapshot, with the definition in that. One with memory leaves it running.
func (d Domain) RevertTo(ctx context.Context, name string, resume bool) error {
	var flags libvirt.DomainSnapshotRevertFlags
	if resume {
		flags = libvirt.DomainSnapshotRevertRunning
	}
	err := d.host.streamCopy(ctx, func(l *libvirt.Libvirt) error { return l.DomainRevertToSnapshot(d.snapshot(name), uint32(flags)) })
	return domainError(fmt.Sprintf("revert to snapshot %q of", name), d.Name, err)
}

// DeleteSnapshot frees a snapshot's data. Later snapshots and the domain's present state stay.
func (d Domain) DeleteSnapshot(ctx context.Context, name string) error {
	return d.doSlow(ctx, fmt.Sprintf("delete snapshot %q of", name), func(l *libvirt.Libvirt) error {
		return l.DomainSnapshotDelete(d.snapshot(name), 0)
	})
}

// DeleteSnapshotWithout is DeleteSnapshot for a domain whose disks with these targets are not the snapshot's any more.
// For a running one libvirt refuses that, and 9.0 crashes if a disk is gone; for a stopped one it writes to the old files.
// So the snapshot is first defined again without them, and its data stays in them.
func (d Domain) DeleteSnapshotWithout(ctx context.Context, name string, targets []string) error {
	return d.doSlow(ctx, fmt.Sprintf("delete snapshot %q of", name), func(l *libvirt.Libvirt) error {
		doc, err := l.DomainSnapshotGetXMLDesc(d.snapshot(name), uint32(libvirt.DomainSnapshotXMLSecure))
		if err == nil {
			doc, err = virtxml.SnapshotWithoutDisks(doc, targets)
		}
		if err != nil {
			return err
		}
		// A snapshot that exists cannot be defined again with fewer disks.
		if err := l.DomainSnapshotDelete(d.snapshot(name), libvirt.DomainSnapshotDeleteMetadataOnly); err != nil {
			return err
		}
		if _, err := l.DomainSnapshotCreateXML(d.Domain, doc, redefineFlags(false)); err != nil {
			return err
		}
		return l.DomainSnapshotDelete(d.snapshot(name), 0)
	})
}

// SnapshotDefinitions returns, by the name of each snapshot, the definition that a revert to it would restore. It
// leaves out a snapshot that holds none, or that is deleted meanwhile.
func (d Domain) SnapshotDefinitions(ctx context.Context) (map[string]*libvirtxml.Domain, error) {
	definitions, err := call(ctx, d.host, func(l *libvirt.Libvirt) (map[string]*libvirtxml.Domain, error) {
		snapshots, _, err := l.DomainListAllSnapshots(d.Domain, 1, 0)
		definitions := map[string]*libvirtxml.Domain{}
		for _, snapshot := range snapshots {
			doc, err := l.DomainSnapshotGetXMLDesc(snapshot, 0)
			if err != nil && !IsRefusal(err) {
				return nil, err
			}
			var def libvirtxml.DomainSnapshot
			if err == nil && def.Unmarshal(doc) == nil && def.Domain != nil {
				definitions[snapshot.Name] = def.Domain
			}
		}
		return definitions, err
	})
	return definitions, domainError("read the snapshots of", d.Name, err)
}
