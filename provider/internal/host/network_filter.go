package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Filter is one network filter of a host.
type Filter struct {
	libvirt.Nwfilter
	host *Host
}

// Filter finds a network filter by UUID or by name.
func (h *Host) Filter(ctx context.Context, nameOrUUID string) (Filter, error) {
	filter, err := findObject(ctx, h, nameOrUUID, (*libvirt.Libvirt).NwfilterLookupByUUID, (*libvirt.Libvirt).NwfilterLookupByName)
	return Filter{Nwfilter: filter, host: h}, filterError("find", nameOrUUID, err)
}

// ID is the filter's UUID.
func (f Filter) ID() string { return FormatUUID(f.UUID) }

// Definition reads the filter.
func (f Filter) Definition(ctx context.Context) (*virtxml.Filter, error) {
	doc, err := f.XML(ctx)
	if err != nil {
		return nil, err
	}
	def, err := virtxml.ParseFilter(doc)
	return def, filterError("read", f.Name, err)
}

// XML is Definition as libvirt writes it.
func (f Filter) XML(ctx context.Context) (string, error) {
	doc, err := call(ctx, f.host, func(l *libvirt.Libvirt) (string, error) { return l.NwfilterGetXMLDesc(f.Nwfilter, 0) })
	return doc, filterError("read", f.Name, err)
}

// DefineFilter creates a network filter.
func (h *Host) DefineFilter(ctx context.Context, def *virtxml.Filter) (Filter, error) {
	doc, err := def.Marshal()
	if err != nil {
		return Filter{}, err
	}
	return h.defineFilter(ctx, def.Name, doc)
}

// Redefine replaces the filter's definition. libvirt rebuilds the firewall of every running guest that uses it, and keeps
// the old definition if that fails.
func (f Filter) Redefine(ctx context.Context, doc string) error {
	if err := f.host.confirmLock(ctx, filterKind, f.ID()); err != nil {
		return err
	}
	_, err := f.host.defineFilter(ctx, f.Name, doc)
	return err
}

func (h *Host) defineFilter(ctx context.Context, name, doc string) (Filter, error) {
	filter, err := callSlow(ctx, h, func(l *libvirt.Libvirt) (libvirt.Nwfilter, error) { return l.NwfilterDefineXML(doc) })
	return Filter{Nwfilter: filter, host: h}, filterError("define", name, err)
}

// Undefine removes the filter. libvirt refuses only while a running guest uses it.
func (f Filter) Undefine(ctx context.Context) error {
	return filterError("delete", f.Name, f.host.doSlow(ctx, func(l *libvirt.Libvirt) error { return l.NwfilterUndefine(f.Nwfilter) }))
}

// Filters lists the host's network filters.
func (h *Host) Filters(ctx context.Context) ([]Filter, error) {
	filters, err := call(ctx, h, func(l *libvirt.Libvirt) (filters []Filter, _ error) {
		listed, _, err := l.ConnectListAllNwfilters(1, 0)
		for _, filter := range listed {
			filters = append(filters, Filter{Nwfilter: filter, host: h})
		}
		return filters, err
	})
	return filters, objectError("list", "network filters", err)
}
