package virtxml

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// libvirt keeps a device's alias if it begins with "ua-", which makes it the one label that a single disk can carry.
const attachmentAliasPrefix = "ua-pulumi-attachment-"

// AttachmentAlias marks the disk that one resource makes of one volume.
func AttachmentAlias(urn, source string) string {
	sum := sha256.Sum256([]byte(urn + "\n" + source))
	return fmt.Sprintf("%s%x", attachmentAliasPrefix, sum[:6])
}

// AliasOf is a disk's alias, or an empty string.
func AliasOf(disk *libvirtxml.DomainDisk) string { return orZero(disk.Alias).Name }

// IsAttachment reports whether a VolumeAttachment made the disk.
func IsAttachment(disk *libvirtxml.DomainDisk) bool {
	return strings.HasPrefix(AliasOf(disk), attachmentAliasPrefix)
}

// In finds the recorded disk in a definition, which may be nil. Another disk that has taken its target does not count.
func (r RecordedDisk) In(def *libvirtxml.Domain) *libvirtxml.DomainDisk {
	if def == nil {
		return nil
	}
	if disk := DiskAt(def, r.Target); disk != nil && r.heldBy(disk) {
		return disk
	}
	return nil
}
