package virtxml

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func applyDNS(def *libvirtxml.Network, old, next spec.NetworkDNS) error {
	def.DNS = dnsOf(def)
	dns := def.DNS
	if !change.Same(forwardersOf(dns), next.Forwarders) {
		dns.Forwarders = nil
		for _, f := range next.Forwarders {
			dns.Forwarders = append(dns.Forwarders,
				libvirtxml.NetworkDNSForwarder{Addr: string(f.Address), Domain: string(f.Domain)})
		}
	}
	applyDNSHosts(def, old.Hosts, next.Hosts)

	var txtErr, srvErr error
	dns.TXTs, txtErr = txtRecords.apply(dns.TXTs, old.TXTs, next.TXTs)
	dns.SRVs, srvErr = srvRecords.apply(dns.SRVs, old.SRVs, next.SRVs)
	if err := errors.Join(txtErr, srvErr); err != nil {
		return err
	}

	switch {
	case next.Enabled && dns.Enable == "no":
		dns.Enable = ""
	case next.Enabled:
	case len(dns.Host)+len(dns.TXTs)+len(dns.SRVs) > 0:
		return fmt.Errorf("dns.enabled: network %q holds DNS records of guests or other tools, and libvirt cannot "+
			"keep them with DNS off; remove them first (`virsh net-dumpxml` lists them)", def.Name)
	default:
		def.DNS = &libvirtxml.NetworkDNS{Enable: "no"}
	}
	if reflect.DeepEqual(def.DNS, &libvirtxml.NetworkDNS{}) {
		def.DNS = nil
	}
	return nil
}

func applyDNSHosts(def *libvirtxml.Network, old, next []spec.NetworkDNSHost) {
	want := DNSHostEntries(next)
	for _, e := range DNSHostEntries(old) {
		removeHostEntry(def, e, want)
	}
	for _, e := range want {
		addDNSName(def, e.IP, e.Hostname)
	}
}

// DNSHostEntries lists the names of a network's dns.hosts.
func DNSHostEntries(hosts []spec.NetworkDNSHost) []HostEntry {
	var entries []HostEntry
	for _, h := range hosts {
		for _, name := range h.Hostnames {
			entries = append(entries, HostEntry{IP: string(h.IP), Hostname: string(name)})
		}
	}
	return entries
}

// dnsRecordKind converts one kind of DNS record between its input R and its element X.
type dnsRecordKind[R interface{ Identity() string }, X any] struct {
	input   string
	toXML   func(R) X
	fromXML func(X) R
}

var txtRecords = dnsRecordKind[spec.NetworkDNSTXT, libvirtxml.NetworkDNSTXT]{
	input: "dns.txts",
	toXML: func(r spec.NetworkDNSTXT) libvirtxml.NetworkDNSTXT {
		return libvirtxml.NetworkDNSTXT{Name: string(r.Name), Value: r.Value}
	},
	fromXML: func(x libvirtxml.NetworkDNSTXT) spec.NetworkDNSTXT {
		return spec.NetworkDNSTXT{Name: spec.Hostname(x.Name), Value: x.Value}
	},
}

var srvRecords = dnsRecordKind[spec.NetworkDNSSRV, libvirtxml.NetworkDNSSRV]{
	input: "dns.srvs",
	toXML: func(r spec.NetworkDNSSRV) libvirtxml.NetworkDNSSRV {
		return libvirtxml.NetworkDNSSRV{
			Service: r.Service, Protocol: r.Protocol, Domain: string(r.Domain), Target: string(r.Target),
			Port: uint(r.Port), Priority: uint(r.Priority), Weight: uint(r.Weight),
		}
	},
	fromXML: func(x libvirtxml.NetworkDNSSRV) spec.NetworkDNSSRV {
		return spec.NetworkDNSSRV{
			Service: x.Service, Protocol: x.Protocol, Domain: spec.Hostname(x.Domain), Target: spec.Hostname(x.Target),
			Port: int(x.Port), Priority: int(x.Priority), Weight: int(x.Weight),
		}
	},
}

func (k dnsRecordKind[R, X]) find(elements []X, record R) int {
	return slices.IndexFunc(elements, func(x X) bool { return k.fromXML(x).Identity() == record.Identity() })
}

// apply swaps the old records for the next ones, and refuses to overwrite one that is not ours. A record that stays
// keeps its place.
func (k dnsRecordKind[R, X]) apply(elements []X, old, next []R) ([]X, error) {
	for _, record := range old {
		i := k.find(elements, record)
		if i >= 0 && !slices.ContainsFunc(next, func(wanted R) bool { return change.Same(k.fromXML(elements[i]), wanted) }) {
			elements = slices.Delete(elements, i, i+1)
		}
	}
	for i, record := range next {
		switch held := k.find(elements, record); {
		case held < 0:
			elements = append(elements, k.toXML(record))
		case !change.Same(k.fromXML(elements[held]), record):
			return nil, fmt.Errorf("%s[%d]: the network has another record for %q, which this resource did not add; "+
				"remove it with `virsh net-update`, or drop this one", k.input, i, record.Identity())
		}
	}
	return elements, nil
}

func (k dnsRecordKind[R, X]) all(elements []X) []R {
	var records []R
	for _, x := range elements {
		records = append(records, k.fromXML(x))
	}
	return records
}

// current returns the present values of those owned records that still exist.
func (k dnsRecordKind[R, X]) current(elements []X, owned []R) []R {
	var records []R
	for _, record := range owned {
		if i := k.find(elements, record); i >= 0 {
			records = append(records, k.fromXML(elements[i]))
		}
	}
	return records
}

func forwardersOf(dns *libvirtxml.NetworkDNS) []spec.NetworkDNSForwarder {
	var forwarders []spec.NetworkDNSForwarder
	for _, f := range dns.Forwarders {
		forwarders = append(forwarders, spec.NetworkDNSForwarder{Address: spec.IP(f.Addr), Domain: spec.Hostname(f.Domain)})
	}
	return forwarders
}

func readDNS(def *libvirtxml.Network, owned spec.NetworkDNS) spec.NetworkDNS {
	dns := dnsOf(def)
	return spec.NetworkDNS{
		Enabled:    !dnsDisabled(def) && (owned.Enabled || networkMode(def) != spec.NetworkBridged),
		LocalOnly:  def.Domain != nil && def.Domain.LocalOnly == "yes",
		Forwarders: forwardersOf(dns),
		Hosts:      filterDNSHosts(owned.Hosts, func(ip, name string) bool { return hasDNSName(def, ip, name) }),
		SRVs:       srvRecords.current(dns.SRVs, owned.SRVs),
		TXTs:       txtRecords.current(dns.TXTs, owned.TXTs),
	}
}

// importableDNS returns the DNS records that an import takes over: all but the names that come with a reservation,
// which belong to its guest.
func importableDNS(def *libvirtxml.Network) *spec.NetworkDNS {
	dns := dnsOf(def)
	var hosts []spec.NetworkDNSHost
	for _, element := range dns.Host {
		host := spec.NetworkDNSHost{IP: spec.IP(element.IP)}
		for _, name := range element.Hostnames {
			host.Hostnames = append(host.Hostnames, spec.Hostname(name.Hostname))
		}
		hosts = append(hosts, host)
	}
	hosts = filterDNSHosts(hosts, func(ip, name string) bool {
		return !slices.ContainsFunc(reservations(def), func(r libvirtxml.NetworkDHCPHost) bool {
			return sameIP(r.IP, ip) && r.Name == name
		})
	})
	return &spec.NetworkDNS{Enabled: true, Hosts: hosts, SRVs: srvRecords.all(dns.SRVs), TXTs: txtRecords.all(dns.TXTs)}
}

func filterDNSHosts(hosts []spec.NetworkDNSHost, keep func(ip, name string) bool) []spec.NetworkDNSHost {
	var kept []spec.NetworkDNSHost
	for _, host := range hosts {
		host.Hostnames = slices.DeleteFunc(slices.Clone(host.Hostnames), func(name spec.Hostname) bool {
			return !keep(string(host.IP), string(name))
		})
		if len(host.Hostnames) > 0 {
			kept = append(kept, host)
		}
	}
	return kept
}
