package change

import (
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Network plans the changes to a network.
func Network(old, next spec.NetworkArgs, unknown field.Paths) Plan {
	plan := Between(old, next, unknown)
	// A preview must not promise less than the update may do, and an unknown object may hide any setting.
	for _, service := range []string{"dhcp", "dns"} {
		if unknown.Covers(service) {
			plan.Set(service, Restart, "")
		}
	}
	// Without addresses there is no DNS server to restart.
	if len(old.Addresses)+len(next.Addresses) == 0 && !unknown.Touches("addresses") {
		plan.Set("dns", Live, "")
	}
	return plan
}

// NetworksCollide reports whether next might not be able to start beside old, for sharing its bridge or a subnet.
func NetworksCollide(old, next spec.NetworkArgs, unknown field.Paths) bool {
	if old.Mode == spec.NetworkBridged {
		return false
	}
	if unknown.Touches("addresses") || unknown.Touches("bridge") || next.Bridge != "" && next.Bridge == old.Bridge {
		return true
	}
	for _, before := range old.Addresses {
		for _, after := range next.Addresses {
			if before.Gateway().Overlaps(after.Gateway()) {
				return true
			}
		}
	}
	return false
}
