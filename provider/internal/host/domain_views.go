package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
)

// View is one of the definitions that a domain can have at the same time.
type View int

// The views of a domain.
const (
	ViewSaved       View = iota // what its next start uses
	ViewLive                    // what it runs with
	ViewManagedSave             // what its next start resumes
)

// DomainsWith lists the domains that have a view.
func (h *Host) DomainsWith(ctx context.Context, view View) ([]Domain, error) {
	return h.Domains(ctx, map[View]DomainFilter{
		ViewSaved: PersistentDomains, ViewLive: ActiveDomains, ViewManagedSave: DomainsWithManagedSave,
	}[view])
}

// PublicXML returns a view as libvirt writes it, without passwords. A user whom polkit denies the passwords of other
// people's domains may still read this.
func (d Domain) PublicXML(ctx context.Context, view View) (string, error) {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) {
		switch view {
		case ViewManagedSave:
			return l.DomainManagedSaveGetXMLDesc(d.Domain, 0)
		case ViewLive:
			return l.DomainGetXMLDesc(d.Domain, 0)
		default:
			return l.DomainGetXMLDesc(d.Domain, libvirt.DomainXMLInactive)
		}
	})
	return doc, domainError("read", d.Name, err)
}

// DiskLength returns the length of the file behind one of the domain's disks.
func (d Domain) DiskLength(ctx context.Context, target string) (uint64, error) {
	length, err := call(ctx, d.host, func(l *libvirt.Libvirt) (uint64, error) {
		_, _, physical, err := l.DomainGetBlockInfo(d.Domain, target, 0)
		return physical, err
	})
	return length, domainError("measure disk "+target+" of", d.Name, err)
}
