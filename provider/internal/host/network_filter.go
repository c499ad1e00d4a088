package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Filter finds a network filter by UUID or by name.
func (h *Host) Filter(ctx context.Context, nameOrUUID string) (libvirt.Nwfilter, error) {
	filter, err := findObject(ctx, h, nameOrUUID, (*libvirt.Libvirt).NwfilterLookupByUUID, (*libvirt.Libvirt).NwfilterLookupByName)
	return filter, filterError("find", nameOrUUID, err)
}

// FilterDefinition reads a network filter.
func (h *Host) FilterDefinition(ctx context.Context, filter libvirt.Nwfilter) (*virtxml.Filter, error) {
	def, err := Call(ctx, h, func(l *libvirt.Libvirt) (*virtxml.Filter, error) { return readFilter(l, filter) })
	return def, filterError("read", filter.Name, err)
}

func readFilter(l *libvirt.Libvirt, filter libvirt.Nwfilter) (*virtxml.Filter, error) {
	doc, err := l.NwfilterGetXMLDesc(filter, 0)
	if err != nil {
		return nil, err
	}
	return virtxml.ParseFilter(doc)
}

// DefineFilter creates or redefines a network filter. libvirt rebuilds the firewall of every running guest that uses
// it, and keeps the old definition if that fails.
func (h *Host) DefineFilter(ctx context.Context, def *virtxml.Filter) error {
	doc, err := def.Marshal()
	if err != nil {
		return err
	}
	_, err = callSlow(ctx, h, func(l *libvirt.Libvirt) (libvirt.Nwfilter, error) { return l.NwfilterDefineXML(doc) })
	return filterError("define", def.Name, err)
}

// UndefineFilter removes a network filter. libvirt refuses only while a running guest uses it: see FilterUsers.
func (h *Host) UndefineFilter(ctx context.Context, filter libvirt.Nwfilter) error {
	return filterError("delete", filter.Name, h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.NwfilterUndefine(filter) }))
}

// FilterUsers describes the domains, running or not, and the other filters that name a filter.
func (h *Host) FilterUsers(ctx context.Context, name string) ([]string, error) {
	users, err := callSlow(ctx, h, func(l *libvirt.Libvirt) ([]string, error) {
		domains, err := domainsWithFilter(l, name)
		if err != nil {
			return nil, err
		}
		filters, err := filtersWithFilter(l, name)
		return append(domains, filters...), err
	})
	slices.Sort(users)
	return slices.Compact(users), filterError("find the users of", name, err)
}

func domainsWithFilter(l *libvirt.Libvirt, name string) ([]string, error) {
	var users []string
	for which, view := range map[libvirt.ConnectListAllDomainsFlags]libvirt.DomainXMLFlags{
		libvirt.ConnectListDomainsActive: 0, libvirt.ConnectListDomainsPersistent: libvirt.DomainXMLInactive,
	} {
		domains, _, err := l.ConnectListAllDomains(1, which)
		if err != nil {
			return nil, err
		}
		for _, domain := range domains {
			def, err := Domain{Domain: domain}.parse(l.DomainGetXMLDesc(domain, view))
			if err != nil && !IsNotFound(err) {
				return nil, err
			}
			if err == nil && virtxml.UsesFilter(def, name) {
				users = append(users, fmt.Sprintf("domain %q", domain.Name))
			}
		}
	}
	return users, nil
}

func filtersWithFilter(l *libvirt.Libvirt, name string) ([]string, error) {
	filters, _, err := l.ConnectListAllNwfilters(1, 0)
	if err != nil {
		return nil, err
	}
	var users []string
	for _, filter := range filters {
		def, err := readFilter(l, filter)
		if err != nil && !IsNotFound(err) {
			return nil, err
		}
		if err == nil && def.Refers(name) {
			users = append(users, fmt.Sprintf("filter %q", filter.Name))
		}
	}
	return users, nil
}
