package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Domain is one domain of a host.
type Domain struct {
	libvirt.Domain
	host *Host
}

// Domain finds a domain by UUID or by name.
func (h *Host) Domain(ctx context.Context, nameOrUUID string) (Domain, error) {
	handle, err := findObject(ctx, h, nameOrUUID, (*libvirt.Libvirt).DomainLookupByUUID, (*libvirt.Libvirt).DomainLookupByName)
	return Domain{Domain: handle, host: h}, domainError("find", nameOrUUID, err)
}

// DomainFilter picks the domains that Domains lists.
type DomainFilter = libvirt.ConnectListAllDomainsFlags

// The filters that Domains takes.
const (
	ActiveDomains          = libvirt.ConnectListDomainsActive
	PersistentDomains      = libvirt.ConnectListDomainsPersistent
	InactiveDomains        = libvirt.ConnectListDomainsInactive
	TransientDomains       = libvirt.ConnectListDomainsTransient
	DomainsWithManagedSave = libvirt.ConnectListDomainsManagedsave
	DomainsWithSnapshot    = libvirt.ConnectListDomainsHasSnapshot
)

// Domains lists the domains that pass a filter.
func (h *Host) Domains(ctx context.Context, filter DomainFilter) ([]Domain, error) {
	domains, err := call(ctx, h, func(l *libvirt.Libvirt) (domains []Domain, _ error) {
		listed, _, err := l.ConnectListAllDomains(1, filter)
		for _, domain := range listed {
			domains = append(domains, Domain{Domain: domain, host: h})
		}
		return domains, err
	})
	return domains, objectError("list", "domains", err)
}

// KnownDomain returns a handle without a call, so if the domain is gone, its first use says so. The name is only for
// messages.
func (h *Host) KnownDomain(id UUID, name string) Domain {
	return Domain{Domain: libvirt.Domain{Name: name, UUID: id}, host: h}
}

// DefineDomain saves the definition of a new domain. An existing one would lose what libvirtxml does not model.
func (h *Host) DefineDomain(ctx context.Context, def *libvirtxml.Domain) (Domain, error) {
	doc, err := def.Marshal()
	if err != nil {
		return Domain{}, domainError("write", def.Name, err)
	}
	handle, err := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Domain, error) { return l.DomainDefineXML(doc) })
	return Domain{Domain: handle, host: h}, domainError("define", def.Name, err)
}

// Host is the host that the domain is on.
func (d Domain) Host() *Host { return d.host }

// ID is the domain's UUID.
func (d Domain) ID() string { return FormatUUID(d.UUID) }

// Saved returns the definition that the next start uses.
func (d Domain) Saved(ctx context.Context) (*libvirtxml.Domain, error) {
	return d.definition(ctx, libvirt.DomainXMLInactive|libvirt.DomainXMLSecure)
}

// SavedXML is Saved in libvirt's own text.
func (d Domain) SavedXML(ctx context.Context) (virtxml.DomainXML, error) {
	return d.document(ctx, libvirt.DomainXMLInactive|libvirt.DomainXMLSecure)
}

// Redefine replaces the saved definition. A running domain goes on with the one that it started with.
func (d Domain) Redefine(ctx context.Context, doc virtxml.DomainXML) error {
	return d.do(ctx, "define", func(l *libvirt.Libvirt) error {
		_, err := l.DomainDefineXML(string(doc))
		return err
	})
}

// SavedWithoutPasswords is Saved for a reader that will not write the definition back. A user whom polkit denies the
// passwords of other people's domains may still read this.
func (d Domain) SavedWithoutPasswords(ctx context.Context) (*libvirtxml.Domain, error) {
	return d.definition(ctx, libvirt.DomainXMLInactive)
}

// Live returns the running domain, with everything that libvirt has worked out for it.
func (d Domain) Live(ctx context.Context) (*libvirtxml.Domain, error) { return d.definition(ctx, 0) }

// LiveAsDefined returns the running domain in the terms of a definition: an interface on a bridged network, for
// one, still names that network.
func (d Domain) LiveAsDefined(ctx context.Context) (*libvirtxml.Domain, error) {
	return d.definition(ctx, libvirt.DomainXMLMigratable|libvirt.DomainXMLSecure)
}

func (d Domain) document(ctx context.Context, flags libvirt.DomainXMLFlags) (virtxml.DomainXML, error) {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(d.Domain, flags) })
	return virtxml.DomainXML(doc), domainError("read", d.Name, err)
}

func (d Domain) definition(ctx context.Context, flags libvirt.DomainXMLFlags) (*libvirtxml.Domain, error) {
	return d.parse(call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(d.Domain, flags) }))
}

func (d Domain) parse(doc string, err error) (*libvirtxml.Domain, error) {
	if err != nil {
		return nil, domainError("read", d.Name, err)
	}
	def, err := virtxml.ParseDomain(doc)
	return def, domainError("read", d.Name, err)
}

// ManagedSave returns the definition inside the domain's managed save, which the next start resumes, or nil.
func (d Domain) ManagedSave(ctx context.Context) (*libvirtxml.Domain, error) {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) {
		if has, err := l.DomainHasManagedSaveImage(d.Domain, 0); err != nil || has == 0 {
			return "", err
		}
		return l.DomainManagedSaveGetXMLDesc(d.Domain, libvirt.DomainXMLSecure)
	})
	if doc == "" && err == nil {
		return nil, nil
	}
	return d.parse(doc, err)
}

// SetManagedSaveRecord replaces the provider's metadata in the definition inside a managed save.
func (d Domain) SetManagedSaveRecord(ctx context.Context, record virtxml.Record) error {
	return d.do(ctx, "annotate the managed save of", func(l *libvirt.Libvirt) error {
		text, err := l.DomainManagedSaveGetXMLDesc(d.Domain, libvirt.DomainXMLSecure)
		if err != nil {
			return err
		}
		doc, err := virtxml.DomainXML(text).Edit(record.WriteTo)
		if err != nil {
			return err
		}
		return l.DomainManagedSaveDefineXML(d.Domain, libvirt.OptString{string(doc)}, 0)
	})
}

// DiscardManagedSave deletes the memory that the next start would resume.
func (d Domain) DiscardManagedSave(ctx context.Context) error {
	return d.doSlow(ctx, "discard the managed save of", func(l *libvirt.Libvirt) error { return l.DomainManagedSaveRemove(d.Domain, 0) })
}

// Rename gives a stopped domain another name. The handle keeps the old one, which is only for messages.
func (d Domain) Rename(ctx context.Context, name string) error {
	return d.doSlow(ctx, "rename", func(l *libvirt.Libvirt) error {
		_, err := l.DomainRename(d.Domain, libvirt.OptString{name}, 0)
		return err
	})
}

// Autostart reports whether the domain starts with the host.
func (d Domain) Autostart(ctx context.Context) (bool, error) {
	flag, err := call(ctx, d.host, func(l *libvirt.Libvirt) (int32, error) { return l.DomainGetAutostart(d.Domain) })
	return flag != 0, domainError("read the autostart of", d.Name, err)
}

// SetAutostart says whether the domain starts with the host.
func (d Domain) SetAutostart(ctx context.Context, autostart bool) error {
	return d.do(ctx, "set the autostart of", func(l *libvirt.Libvirt) error { return l.DomainSetAutostart(d.Domain, flagOf(autostart)) })
}

// Persistent reports whether the domain has a saved definition. A running one can lose it.
func (d Domain) Persistent(ctx context.Context) (bool, error) {
	flag, err := call(ctx, d.host, func(l *libvirt.Libvirt) (int32, error) { return l.DomainIsPersistent(d.Domain) })
	return flag != 0, domainError("read", d.Name, err)
}

// Undefine removes a stopped domain with all that libvirt keeps for it, but not its disks. The flags go together,
// because an undefine that is refused for one reason has already acted on the others.
func (d Domain) Undefine(ctx context.Context, keepNVRAM bool) error {
	flags := libvirt.DomainUndefineManagedSave | libvirt.DomainUndefineSnapshotsMetadata | libvirt.DomainUndefineCheckpointsMetadata
	if keepNVRAM {
		flags |= libvirt.DomainUndefineKeepNvram
	} else {
		flags |= libvirt.DomainUndefineNvram
	}
	return d.do(ctx, "undefine", func(l *libvirt.Libvirt) error { return l.DomainUndefineFlags(d.Domain, flags) })
}

// WrapError adds an action and the domain's name to err, which may be nil, as the domain's own calls do.
func (d Domain) WrapError(action string, err error) error { return domainError(action, d.Name, err) }

func (d Domain) do(ctx context.Context, action string, fn func(*libvirt.Libvirt) error) error {
	return domainError(action, d.Name, d.host.do(ctx, fn))
}

func (d Domain) doSlow(ctx context.Context, action string, fn func(*libvirt.Libvirt) error) error {
	return domainError(action, d.Name, d.host.doSlow(ctx, fn))
}
