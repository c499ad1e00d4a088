package virtxml

import (
	"cmp"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// The XML namespace of the list of attachments in a domain's metadata. It is apart from the Record, because the domain
// may be another stack's, or no stack's.
const (
	AttachmentsNamespace = "https://github.com/libvirt-native/pulumi-libvirt-native/attachments"
	AttachmentsPrefix    = "pulumi-attachments"
)

// libvirt keeps a device's alias if it begins with "ua-", which makes it the one label that a single disk can carry.
// The alias stays with the disk through snapshots and block jobs.
const (
	userAliasPrefix       = "ua-"
	attachmentAliasPrefix = userAliasPrefix + "pulumi-attachment-"
)

// AttachmentMark returns how the alias of one VolumeAttachment's disk begins, made from its URN and its volume. The first
// release used it as the whole alias.
func AttachmentMark(urn, source string) string {
	sum := sha256.Sum256([]byte(urn + "\n" + source))
	return fmt.Sprintf("%s%x", attachmentAliasPrefix, sum[:6])
}

const aliasTokenLength = 8

// AttachmentAlias returns the alias of a new disk. Its random token tells it from the disks of the resource's other states.
func AttachmentAlias(urn, source, token string) string {
	return AttachmentMark(urn, source) + "-" + token[:aliasTokenLength]
}

func hasToken(disk *libvirtxml.DomainDisk) bool {
	return IsAttachment(disk) && strings.Contains(strings.TrimPrefix(AliasOf(disk), attachmentAliasPrefix), "-")
}

// AliasOf is a disk's lasting alias, or an empty string. It is never one that libvirt has made up for a running VM.
func AliasOf(disk *libvirtxml.DomainDisk) string {
	if alias := orZero(disk.Alias).Name; strings.HasPrefix(alias, userAliasPrefix) {
		return alias
	}
	return ""
}

// IsAttachment reports whether a VolumeAttachment made the disk.
func IsAttachment(disk *libvirtxml.DomainDisk) bool {
	return strings.HasPrefix(AliasOf(disk), attachmentAliasPrefix)
}

// RecordedAttachment says which volume the disk of a VolumeAttachment stands for.
type RecordedAttachment struct {
	Target   string `xml:"target,attr"`
	Source   string `xml:"source,attr"`
	VolumeID string `xml:"volume,attr,omitempty"`
	// Alias is the disk's. An imported disk may have none.
	Alias string `xml:"alias,attr,omitempty"`
	// MovedTo is the volume's file, if the provider has moved it since. Source stays, because the alias was made from it.
	MovedTo string `xml:"movedTo,attr,omitempty"`
}

// File is the volume's present file.
func (a RecordedAttachment) File() string { return cmp.Or(a.MovedTo, a.Source) }

// Is reports whether a disk is provably the attachment's: by its alias, or if it has none by its source.
func (a RecordedAttachment) Is(disk *libvirtxml.DomainDisk) bool {
	switch {
	case orZero(disk.Target).Dev != a.Target:
		return false
	case a.Alias != "":
		return AliasOf(disk) == a.Alias
	default:
		return RecordedDisk{Source: a.File()}.isSourceOf(disk) && !hasToken(disk)
	}
}

// MayBe reports whether a disk is the attachment's, or could be. It could if the attachment has no alias to tell a
// snapshot or a copy from another disk by, or if the disk has the attachment's volume and has only lost its alias.
func (a RecordedAttachment) MayBe(disk *libvirtxml.DomainDisk) bool {
	if orZero(disk.Target).Dev != a.Target || IsAttachment(disk) || !isHardDisk(disk) {
		return a.Is(disk)
	}
	return a.Is(disk) || a.Alias == "" || RecordedDisk{Source: a.File()}.isSourceOf(disk)
}

// In finds the disk that is provably the attachment's in a definition, which may be nil.
func (a RecordedAttachment) In(def *libvirtxml.Domain) *libvirtxml.DomainDisk {
	if disk := DiskAt(def, a.Target); disk != nil && a.Is(disk) {
		return disk
	}
	return nil
}

// Attachments lists a domain's attachments.
type Attachments []RecordedAttachment

type attachmentsXML struct {
	XMLName xml.Name    `xml:"attachments"`
	Domain  string      `xml:"uuid,attr,omitempty"`
	Disks   Attachments `xml:"disk"`
}

// AttachmentsOf reads the list in the metadata of a definition, which may be nil. It lacks the attachments that an earlier
// release made or that were imported, until they are refreshed.
func AttachmentsOf(def *libvirtxml.Domain) Attachments {
	var metadata struct {
		List attachmentsXML `xml:"https://github.com/libvirt-native/pulumi-libvirt-native/attachments attachments"`
	}
	// libvirt keeps only well-formed metadata, and any text is a valid attribute.
	_ = unmarshalMetadata(def, &metadata)
	if isInherited(metadata.List.Domain, def) {
		return nil
	}
	return metadata.List.Disks
}

// With returns the list with an attachment, in place of any at the same target.
func (l Attachments) With(attachment RecordedAttachment) Attachments {
	if slices.Contains(l, attachment) {
		return l
	}
	return append(without(l, func(a RecordedAttachment) bool { return a.Target == attachment.Target }), attachment)
}

// Without returns the list without an attachment. One that has taken its target, and has another alias, stays.
func (l Attachments) Without(attachment RecordedAttachment) Attachments {
	return without(l, func(a RecordedAttachment) bool {
		return a.Target == attachment.Target && a.Source == attachment.Source && a.Alias == attachment.Alias
	})
}

// XML is the list of the domain with this UUID, as libvirt's call to set metadata takes it. It is empty for an empty list.
func (l Attachments) XML(domain string) string {
	if len(l) == 0 {
		return ""
	}
	encoded, _ := xml.Marshal(attachmentsXML{Domain: domain, Disks: l}) // Strings always encode.
	return string(encoded)
}
