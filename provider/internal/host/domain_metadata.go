package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Metadata returns one namespace's element in the saved definition, or nothing.
func (d Domain) Metadata(ctx context.Context, namespace string) (string, error) {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainGetMetadata(d.Domain, int32(libvirt.DomainMetadataElement), libvirt.OptString{namespace}, libvirt.DomainAffectConfig)
	})
	if HasCode(err, libvirt.ErrNoDomainMetadata) {
		return "", nil
	}
	return doc, domainError("read the metadata of", d.Name, err)
}

// SetMetadata replaces one namespace's element, or removes it for an empty doc, in the saved definition and in the
// running domain if there is one.
func (d Domain) SetMetadata(ctx context.Context, prefix, namespace, doc string) error {
	var element, key libvirt.OptString
	if doc != "" {
		element, key = libvirt.OptString{doc}, libvirt.OptString{prefix}
	}
	return d.do(ctx, "write the metadata of", func(l *libvirt.Libvirt) error {
		set := func(which libvirt.DomainModificationImpact) error {
			return l.DomainSetMetadata(d.Domain, int32(libvirt.DomainMetadataElement), element, key, libvirt.OptString{namespace}, which)
		}
		if err := set(libvirt.DomainAffectConfig | libvirt.DomainAffectLive); !HasCode(err, libvirt.ErrOperationInvalid) {
			return err
		}
		return set(libvirt.DomainAffectConfig)
	})
}

// SetRecord replaces the provider's metadata in the saved definition or in the running domain.
func (d Domain) SetRecord(ctx context.Context, record virtxml.Record, scope Scope) error {
	record.Domain = d.ID()
	return d.do(ctx, "write the metadata of", func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(d.Domain, int32(libvirt.DomainMetadataElement), libvirt.OptString{record.XML()},
			libvirt.OptString{virtxml.RecordPrefix}, libvirt.OptString{virtxml.RecordNamespace}, libvirt.DomainModificationImpact(scope))
	})
}

// SetLiveMetadataOf gives the running domain the record and the list of attachments that a definition has.
func (d Domain) SetLiveMetadataOf(ctx context.Context, doc virtxml.DomainXML) error {
	def, err := d.parse(string(doc), nil)
	if err != nil {
		return err
	}
	record, err := virtxml.RecordOf(def)
	if err == nil && record.Version > 0 {
		err = d.SetRecord(ctx, record, InLive)
	}
	attachments := virtxml.AttachmentsOf(def).XML(d.ID())
	if err != nil || attachments == "" {
		return err
	}
	return d.do(ctx, "write the metadata of", func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(d.Domain, int32(libvirt.DomainMetadataElement), libvirt.OptString{attachments},
			libvirt.OptString{virtxml.AttachmentsPrefix}, libvirt.OptString{virtxml.AttachmentsNamespace}, libvirt.DomainAffectLive)
	})
}

// SetLiveDescription changes the description of the running domain.
func (d Domain) SetLiveDescription(ctx context.Context, description string) error {
	return d.setDescription(ctx, description, libvirt.DomainAffectLive)
}

func (d Domain) setDescription(ctx context.Context, description string, which libvirt.DomainModificationImpact) error {
	var text libvirt.OptString // An empty one would leave an empty element.
	if description != "" {
		text = libvirt.OptString{description}
	}
	return d.do(ctx, "describe", func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(d.Domain, int32(libvirt.DomainMetadataDescription), text, nil, nil, which)
	})
}
