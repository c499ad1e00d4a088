package virtxml

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Filter is a network filter's definition. libvirtxml's own has a struct for each of 24 protocols, and loses a
// priority of zero.
type Filter struct {
	XMLName    xml.Name                              `xml:"filter"`
	Name       string                                `xml:"name,attr"`
	Chain      string                                `xml:"chain,attr,omitempty"`
	Priority   *int                                  `xml:"priority,attr"`
	UUID       string                                `xml:"uuid,omitempty"`
	References []libvirtxml.DomainInterfaceFilterRef `xml:"filterref"`
	Rules      []filterRule                          `xml:"rule"`
}

// NewFilter builds a filter's definition from its inputs.
func NewFilter(args spec.NetworkFilterArgs, uuid string) *Filter {
	def := &Filter{Name: string(args.Name), Chain: args.Chain, Priority: args.Priority, UUID: uuid}
	for _, reference := range args.Filters {
		def.References = append(def.References, *filterRef(&reference))
	}
	for _, rule := range args.Rules {
		def.Rules = append(def.Rules, newFilterRule(rule))
	}
	return def
}

// Marshal writes the XML.
func (f *Filter) Marshal() (string, error) {
	doc, err := xml.Marshal(f)
	if err != nil {
		return "", fmt.Errorf("write the XML of network filter %q: %w", f.Name, err)
	}
	return string(doc), nil
}

// ParseFilter reads a definition.
func ParseFilter(doc string) (*Filter, error) {
	def := &Filter{}
	if err := xml.Unmarshal([]byte(doc), def); err != nil {
		return nil, fmt.Errorf("parse the network filter's XML: %w", err)
	}
	return def, nil
}

// Refers reports whether the filter applies another.
func (f *Filter) Refers(name string) bool {
	return slices.ContainsFunc(f.References, func(r libvirtxml.DomainInterfaceFilterRef) bool { return r.Filter == name })
}

// chainPriorities has libvirt's default priority for each prefix of a chain's name.
var chainPriorities = map[string]int{"stp": -810, "mac": -800, "vlan": -750, "ipv4": -700, "ipv6": -600, "arp": -500, "rarp": -400}

func defaultChainPriority(chain string) int {
	for prefix, priority := range chainPriorities {
		if strings.HasPrefix(chain, prefix) {
			return priority
		}
	}
	return 0
}

// Args reads the inputs that the filter stands for, in the spelling of known where that means the same.
func (f *Filter) Args(known spec.NetworkFilterArgs) spec.NetworkFilterArgs {
	args := spec.NetworkFilterArgs{Name: spec.Name(f.Name), Chain: cmp.Or(f.Chain, "root")}
	if priority := orZero(f.Priority); known.Priority != nil || priority != defaultChainPriority(f.Chain) {
		args.Priority = &priority
	}
	for _, reference := range f.References {
		args.Filters = append(args.Filters, *readFilterRef(&reference))
	}
	for i, rule := range f.Rules {
		read := rule.args()
		if i < len(known.Rules) && change.Same(read, newFilterRule(known.Rules[i]).args()) {
			read = known.Rules[i]
		}
		args.Rules = append(args.Rules, read)
	}
	return args
}

func readFilterRef(ref *libvirtxml.DomainInterfaceFilterRef) *spec.FilterReference {
	if ref == nil {
		return nil
	}
	args := &spec.FilterReference{Name: ref.Filter}
	for _, parameter := range ref.Parameters {
		if args.Parameters == nil {
			args.Parameters = map[string][]string{}
		}
		args.Parameters[parameter.Name] = append(args.Parameters[parameter.Name], parameter.Value)
	}
	return args
}

func filterRef(args *spec.FilterReference) *libvirtxml.DomainInterfaceFilterRef {
	if args == nil {
		return nil
	}
	ref := &libvirtxml.DomainInterfaceFilterRef{Filter: args.Name}
	for _, name := range slices.Sorted(maps.Keys(args.Parameters)) {
		for _, value := range args.Parameters[name] {
			ref.Parameters = append(ref.Parameters, libvirtxml.DomainInterfaceFilterParam{Name: name, Value: value})
		}
	}
	return ref
}
