package xmlpatch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"
)

// identities has, for each "parent/child", the attributes that say which thing an element stands for. Two elements that
// differ in one of them are different things, however alike they are otherwise.
var identities = map[string][]string{
	"devices/disk":       {"target/dev"},
	"devices/interface":  {"mac/address"},
	"devices/filesystem": {"target/dir"},
	"devices/controller": {"type", "index"},
	"devices/graphics":   {"type"},
	"devices/video":      {"model/type"},
	"devices/watchdog":   {"model"},
	"devices/tpm":        {"backend/type"},
	"devices/channel":    {"target/type", "target/name"},
	"devices/serial":     {"target/port"},
	"devices/console":    {"target/type", "target/port"},
	"devices/input":      {"type", "bus"},
	"devices/audio":      {"id"},
	"devices/hostdev": {
		"type", "source/name", "source/vendor/id", "source/product/id", "source/address/domain", "source/address/bus",
		"source/address/slot", "source/address/function", "source/address/device", "source/address/uuid",
	},
	"disk/source":      {"file", "dev", "dir", "protocol", "name", "pool", "volume"},
	"interface/source": {"network", "bridge", "dev"},
	"domain/sysinfo":   {"type"},
	"clock/timer":      {"name"},
	"cpu/feature":      {"name"},
	"numa/cell":        {"id"},
	"cputune/vcpupin":  {"vcpu"},

	"network/ip":        {"address"},
	"network/route":     {"address", "prefix"},
	"network/portgroup": {"name"},
	"dhcp/range":        {"start"},
	"dhcp/host":         {"ip"},
	"dns/host":          {"ip"},
	"dns/txt":           {"name"},
	"dns/srv":           {"service", "protocol", "domain", "target"},
	"filter/filterref":  {"filter"},
}

// identityOf returns the values of an element's identifying attributes, with "" for those that it lacks. A device of
// another kind is known by its alias.
func identityOf(element *etree.Element) (values []string) {
	paths, listed := identities[parentAndTag(element)]
	if !listed && element.Parent().Tag == "devices" {
		paths = []string{"alias/name"}
	}
	for _, path := range paths {
		values = append(values, valueAt(element, path))
	}
	return values
}

// valueAt returns the attribute at a path such as "target/dev". A hexadecimal number is given in decimal.
func valueAt(element *etree.Element, path string) string {
	if child, rest, nested := strings.Cut(path, "/"); nested {
		if element = element.SelectElement(child); element == nil {
			return ""
		}
		return valueAt(element, rest)
	}
	value := element.SelectAttrValue(path, "")
	if digits, isHex := strings.CutPrefix(value, "0x"); isHex {
		if number, err := strconv.ParseUint(digits, 16, 64); err == nil {
			return strconv.FormatUint(number, 10)
		}
	}
	return value
}

func sameIdentity(a, b *etree.Element) bool {
	identity := identityOf(a)
	return sameName(a, b) && strings.Join(identity, "") != "" && slices.Equal(identity, identityOf(b))
}

// conflict reports whether two elements of one name stand for different things.
func conflict(a, b *etree.Element) bool {
	return !slices.EqualFunc(identityOf(a), identityOf(b), func(x, y string) bool { return x == "" || y == "" || x == y })
}

// sameSlot reports whether a document has room for only one of two elements.
func sameSlot(a, b *etree.Element) bool {
	return sameIdentity(a, b) || (sameName(a, b) && !Repeatable(a))
}

func parentAndTag(element *etree.Element) string { return element.Parent().Tag + "/" + element.Tag }
