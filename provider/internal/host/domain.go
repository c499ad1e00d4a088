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
	return Domain{handle, h}, domainError("find", nameOrUUID, err)
}

func (h *Host) domains(ctx context.Context, which libvirt.ConnectListAllDomainsFlags) ([]libvirt.Domain, error) {
	return Call(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Domain, error) {
		domains, _, err := l.ConnectListAllDomains(1, which)
		return domains, err
	})
}

// KnownDomain makes no call, so if the domain is gone, its first use says so. The name is only for messages.
func (h *Host) KnownDomain(id libvirt.UUID, name string) Domain {
	return Domain{libvirt.Domain{Name: name, UUID: id}, h}
}

// DefineDomain saves a definition. A running domain goes on with the one that it started with.
func (h *Host) DefineDomain(ctx context.Context, def *libvirtxml.Domain) (Domain, error) {
	doc, err := def.Marshal()
	if err != nil {
		return Domain{}, domainError("write", def.Name, err)
	}
	handle, err := Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Domain, error) { return l.DomainDefineXML(doc) })
	return Domain{handle, h}, domainError("define", def.Name, err)
}

// ID is the domain's UUID.
func (d Domain) ID() string { return FormatUUID(d.UUID) }

// Lock keeps this process's other edits of the domain waiting.
func (d Domain) Lock(ctx context.Context) (unlock func(), err error) {
	return d.host.Lock(ctx, "domain "+d.ID())
}

// Watch signals the domain's events.
func (d Domain) Watch(ctx context.Context) (wake <-chan struct{}, stop func()) {
	return d.host.WatchDomain(ctx, d.UUID)
}

// Saved returns the definition that the next start uses.
func (d Domain) Saved(ctx context.Context) (*libvirtxml.Domain, error) {
	return d.definition(ctx, libvirt.DomainXMLInactive|libvirt.DomainXMLSecure)
}

// Live returns the running domain, with everything that libvirt has worked out for it.
func (d Domain) Live(ctx context.Context) (*libvirtxml.Domain, error) { return d.definition(ctx, 0) }

// LiveAsDefined returns the running domain in the terms of a definition: an interface on a bridged network, for
// one, still names that network.
func (d Domain) LiveAsDefined(ctx context.Context) (*libvirtxml.Domain, error) {
	return d.definition(ctx, libvirt.DomainXMLMigratable|libvirt.DomainXMLSecure)
}

func (d Domain) definition(ctx context.Context, flags libvirt.DomainXMLFlags) (*libvirtxml.Domain, error) {
	return d.parse(Call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(d.Domain, flags) }))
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
	doc, err := Call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) {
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

// RedefineManagedSave changes the definition inside a managed save, in ways that the guest cannot see.
func (d Domain) RedefineManagedSave(ctx context.Context, def *libvirtxml.Domain) error {
	doc, err := def.Marshal()
	if err != nil {
		return domainError("write", d.Name, err)
	}
	return d.do(ctx, "annotate the managed save of", func(l *libvirt.Libvirt) error {
		return l.DomainManagedSaveDefineXML(d.Domain, libvirt.OptString{doc}, 0)
	})
}

// Autostart reports whether the domain starts with the host.
func (d Domain) Autostart(ctx context.Context) (bool, error) {
	flag, err := Call(ctx, d.host, func(l *libvirt.Libvirt) (int32, error) { return l.DomainGetAutostart(d.Domain) })
	return flag != 0, domainError("read the autostart of", d.Name, err)
}

// SetAutostart says whether the domain starts with the host.
func (d Domain) SetAutostart(ctx context.Context, autostart bool) error {
	return d.do(ctx, "set the autostart of", func(l *libvirt.Libvirt) error { return l.DomainSetAutostart(d.Domain, flagOf(autostart)) })
}

// Persistent is false for a running domain whose saved definition is gone.
func (d Domain) Persistent(ctx context.Context) (bool, error) {
	flag, err := Call(ctx, d.host, func(l *libvirt.Libvirt) (int32, error) { return l.DomainIsPersistent(d.Domain) })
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

func (d Domain) do(ctx context.Context, action string, fn func(*libvirt.Libvirt) error) error {
	return domainError(action, d.Name, d.host.Do(ctx, fn))
}

func (d Domain) doSlow(ctx context.Context, action string, fn func(*libvirt.Libvirt) error) error {
	return domainError(action, d.Name, d.host.DoSlow(ctx, fn))
}
