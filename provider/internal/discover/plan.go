package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/query"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file decides what goes into the file, and explains the rest. It is pure.

// importFile is what `pulumi import -f` reads.
type importFile struct {
	Resources []importedResource `json:"resources"`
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

// whySkipped returns the reason to leave out an object whose name was picked, or nothing.
func (o options) whySkipped(found object) string {
	switch {
	case o.all, slices.Contains(o.importedBy, found.Owner) && found.Owner != "":
	case found.Owner != "":
		return fmt.Sprintf("stack %s manages it; if that only previewed an import, or has let it go, add --imported-by %[1]s", found.Owner)
	case found.Created:
		return "a stack manages it; if none does any more, add --all"
	case found.kind == filterKind && slices.Contains(stockFilters, found.Name):
		return "libvirt comes with it; domains can name it without an import"
	}
	if found.stopped && found.Obstacle == "" {
		return "it is not running, and the stack's next update would start it; to adopt it, start it first"
	}
	return found.Obstacle
}

func (o object) String() string {
	if o.kind == volumeKind {
		return fmt.Sprintf("volume %q", o.pool+"/"+o.Name)
	}
	return fmt.Sprintf("%s %q", o.kind.noun, o.Name)
}

// plan returns the import file, and the text for standard error.
func plan(pkg string, found inventory, chosen options) (file importFile, report string) {
	// Every object takes part in the naming, so that two runs with other flags never give one name to two objects.
	names := resourceNames(found.objects)
	var lines, listedNames []string
	var listed []object
	unpicked := 0
	for i, candidate := range found.objects {
		switch reason := chosen.whySkipped(candidate); {
		case !chosen.picks(candidate.Name):
			unpicked++
		case reason != "":
			lines = append(lines, fmt.Sprintf("skipped %s: %s", candidate, reason))
		default:
			listed, listedNames = append(listed, candidate), append(listedNames, names[i])
		}
	}
	file.Resources = make([]importedResource, len(listed))
	for i, parent := range parents(listed) {
		file.Resources[i] = importedResource{
			Type: pkg + ":index:" + listed[i].kind.resource, Name: listedNames[i], ID: query.ImportID(chosen.hostName, listed[i].ID),
		}
		if parent != noParent && !chosen.flat {
			file.Resources[i].Parent = listedNames[parent]
		}
	}
	lines = append(append(lines, found.remarks(unpicked)...), summary(listed))
	return file, strings.Join(lines, "\n") + "\n"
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
