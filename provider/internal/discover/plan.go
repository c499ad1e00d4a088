package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/query"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file decides what goes into the file, and explains the rest. It is pure.

// importFile is what `pulumi import -f` reads.
type importFile struct {
	// NameTable has the URNs of the parents that the stack has already.
	NameTable map[string]resource.URN `json:"nameTable,omitempty"`
	Resources []importedResource      `json:"resources"`
}

type importedResource struct {
	Type   string `json:"type"`
	Name   string `json:"name"`
	ID     string `json:"id"`
	Parent string `json:"parent,omitempty"`
}

// stockFilters are the network filters that libvirt installs. They belong to its package, and other VMs may come to need them.
var stockFilters = strings.Fields(`allow-arp allow-dhcp allow-dhcp-server allow-dhcpv6 allow-dhcpv6-server allow-incoming-ipv4
	allow-incoming-ipv6 allow-ipv4 allow-ipv6 clean-traffic clean-traffic-gateway no-arp-ip-spoofing no-arp-mac-spoofing
	no-arp-spoofing no-ip-multicast no-ip-spoofing no-ipv6-multicast no-ipv6-spoofing no-mac-broadcast no-mac-spoofing
	no-other-l2-traffic no-other-rarp-traffic qemu-announce-self qemu-announce-self-rarp`)

func (o options) picks(name string) bool {
	matches := func(pattern string) bool { return spec.NamePattern(pattern).Matches(name) }
	return (len(o.names) == 0 || slices.ContainsFunc(o.names, matches)) && !slices.ContainsFunc(o.excluded, matches)
}

// whyManaged returns the reason to leave out an object that is someone's already, or nothing.
func whyManaged(found object, into stack) string {
	switch {
	case found.Owner != "" && found.Owner == into.name:
		return "" // The stack only previewed its import, or has let it go.
	case found.Owner != "":
		return fmt.Sprintf("stack %s manages it; if that only previewed an import, or has let it go, add --state", found.Owner)
	case found.Created:
		return "a stack manages it; if none does any more, add --all"
	case found.kind == filterKind && slices.Contains(stockFilters, found.Name):
		return "libvirt comes with it; domains can name it without an import"
	default:
		return ""
	}
}

// whySkipped returns the reason to leave out an object whose name was picked, or nothing.
func (o options) whySkipped(found object, into stack) string {
	_, inStack := into.has[found.ID]
	switch managed := whyManaged(found, into); {
	case inStack:
		return "the stack has it"
	case managed != "" && !o.all:
		return managed
	case found.Obstacle != "":
		return found.Obstacle
	case found.stopped:
		return "it is not running, and the stack's next update would start it; to adopt it, start it first"
	case found.halted:
		return "it is paused or suspended, and the stack's next update would resume it; to adopt it, resume or stop it first"
	default:
		return ""
	}
}

func (o object) String() string {
	if o.kind == volumeKind {
		return fmt.Sprintf("volume %q", o.pool+"/"+o.Name)
	}
	return fmt.Sprintf("%s %q", o.kind.noun, o.Name)
}

// plan returns the import file, and the text for standard error.
func plan(pkg string, found inventory, into stack, chosen options) (importFile, string) {
	// Every object takes part in the naming, so that two runs with other flags never give one name to two objects.
	names := resourceNames(found.objects, chosen.hostName, into.names)
	var lines []string
	var members []member
	var listed []object
	unpicked := 0
	for i, candidate := range found.objects {
		switch reason := chosen.whySkipped(candidate, into); {
		case !chosen.picks(candidate.Name):
			unpicked++
		case reason != "":
			lines = append(lines, fmt.Sprintf("skipped %s: %s", candidate, reason))
		default:
			listed, members = append(listed, candidate), append(members, member{object: candidate, name: names[i]})
		}
		if existing, inStack := into.has[candidate.ID]; inStack {
			members = append(members, member{object: candidate, name: existing.urn.Name(), existingResource: existing})
		}
	}
	lines = append(lines, found.remarks(unpicked)...)
	lines = append(lines, orderWarnings(found.objects, listed, into, chosen)...)
	return fileOf(pkg, members, chosen), strings.Join(append(lines, summary(listed)), "\n") + "\n"
}

// fileOf lists the members that the stack does not have yet.
func fileOf(pkg string, members []member, chosen options) importFile {
	file := importFile{NameTable: map[string]resource.URN{}, Resources: []importedResource{}}
	for i, parent := range parents(members) {
		m := members[i]
		if m.urn != "" {
			continue
		}
		imported := importedResource{Type: pkg + ":index:" + m.kind.resource, Name: m.name, ID: query.ImportID(chosen.hostName, m.ID)}
		if parent != noParent && !chosen.flat {
			imported.Parent = file.nameOf(members[parent])
		}
		file.Resources = append(file.Resources, imported)
	}
	return file
}

// nameOf returns what the file calls a member. One that the stack has goes in the name table, where two resources of one name,
// such as a pool and a network, need two entries.
func (f importFile) nameOf(m member) string {
	if m.urn == "" {
		return m.name
	}
	name := m.name
	for f.NameTable[name] != "" && f.NameTable[name] != m.urn {
		name += m.kind.resource
	}
	f.NameTable[name] = m.urn
	return name
}

// remarks tells of what is left out without being named.
func (i inventory) remarks(unpicked int) (lines []string) {
	for _, o := range i.objects {
		if o.kind == poolKind && o.stopped {
			lines = append(lines, fmt.Sprintf("skipped the volumes of %s: libvirt shows those only of a running pool", o))
		}
	}
	if unpicked > 0 {
		lines = append(lines, fmt.Sprintf("skipped %s by --name or --exclude", count(unpicked, "object")))
	}
	if i.secrets > 0 {
		lines = append(lines, fmt.Sprintf("skipped %s: an import does not read the value; import each by its UUID", count(i.secrets, "secret")))
	}
	if i.notes > 0 {
		lines = append(lines, fmt.Sprintf("skipped %s without a usage: the provider keeps its notes in such", count(i.notes, "secret object")))
	}
	return lines
}

func summary(listed []object) string {
	perKind := map[kind]int{}
	for _, o := range listed {
		perKind[o.kind]++
	}
	counts := make([]string, len(kinds))
	for i, k := range kinds {
		counts[i] = count(perKind[k], k.noun)
	}
	return "listed " + strings.Join(counts, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
