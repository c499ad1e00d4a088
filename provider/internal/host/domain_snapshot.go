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
	doc, err := Call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainSnapshotGetXMLDesc(d.snapshot(name), 0) })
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
		doc, err := l.DomainSnapshotGetXMLDesc(d.snapshot(name), uint32(libvirt.DomainSnapshotXMLSecure))
		if err == nil {
			doc, err = virtxml.DescribeSnapshot(doc, description)
		}
		if err != nil {
			return err
		}
		current, err := l.DomainSnapshotIsCurrent(d.snapshot(name), 0)
		if err != nil {
			return err
		}
		flags := libvirt.DomainSnapshotCreateRedefine
		if current != 0 {
			flags |= libvirt.DomainSnapshotCreateCurrent
		}
		_, err = l.DomainSnapshotCreateXML(d.Domain, doc, uint32(flags))
		return err
	})
}

// DeleteSnapshot frees a snapshot's data. Later snapshots and the domain's present state stay.
func (d Domain) DeleteSnapshot(ctx context.Context, name string) error {
	return d.doSlow(ctx, fmt.Sprintf("delete snapshot %q of", name), func(l *libvirt.Libvirt) error {
		return l.DomainSnapshotDelete(d.snapshot(name), 0)
	})
}

// SnapshotsNeeding names, as DOMAIN/NAME, the snapshots whose definition has the volume at volumePath as a disk.
func (h *Host) SnapshotsNeeding(ctx context.Context, volume libvirt.StorageVol, volumePath string) ([]string, error) {
	names, err := Call(ctx, h, func(l *libvirt.Libvirt) (names []string, err error) {
		domains, _, err := l.ConnectListAllDomains(1, libvirt.ConnectListDomainsHasSnapshot)
		if err != nil {
			return nil, err
		}
		for _, domain := range domains {
			found, err := snapshotsNeeding(l, domain, volume, volumePath)
			if err != nil && !IsRefusal(err) { // The domain or a snapshot may have just been deleted.
				return nil, err
			}
			names = append(names, found...)
		}
		return names, nil
	})
	return names, storageError(err, "find the snapshots that need", volumePath)
}

func snapshotsNeeding(l *libvirt.Libvirt, domain libvirt.Domain, volume libvirt.StorageVol, volumePath string) (names []string, _ error) {
	snapshots, _, err := l.DomainListAllSnapshots(domain, 1, 0)
	if err != nil {
		return nil, err
	}
	for _, snapshot := range snapshots {
		doc, err := l.DomainSnapshotGetXMLDesc(snapshot, 0)
		if err != nil {
			return names, err
		}
		var def libvirtxml.DomainSnapshot
		disks := map[string][]DiskUse{}
		if def.Unmarshal(doc) == nil && def.Domain != nil {
			indexDisks(disks, DiskUse{}, def.Domain)
		}
		if len(usesOf(disks, volume, volumePath)) > 0 {
			names = append(names, domain.Name+"/"+snapshot.Name)
		}
	}
	return names, nil
}
