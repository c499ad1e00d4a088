package spec

import (
	"math"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainVLAN puts an interface in one VLAN, or makes it a trunk.
type DomainVLAN struct {
	// The VLAN of the guest's untagged traffic.
	ID int `pulumi:"id,optional" range:"1,4094"`
	// The VLANs whose traffic the guest sends and receives with tags.
	Trunk []int `pulumi:"trunk,optional" order:"any"`
}

const lastVLAN = 4094

// Validate checks that at least one VLAN is named, each in range and only once.
func (v DomainVLAN) Validate(r field.Report) {
	if r.Unknown("id", "trunk") {
		return
	}
	if v.ID == 0 && len(v.Trunk) == 0 {
		r.Failf("", "names no VLAN; set id or trunk, or remove it")
	}
	for i, id := range v.Trunk {
		if id < 1 || id > lastVLAN {
			r.Failf(field.Index("trunk", i), "%d is not a VLAN; use 1 to %d", id, lastVLAN)
		} else if id == v.ID || slices.Contains(v.Trunk[:i], id) {
			r.Failf(field.Index("trunk", i), "VLAN %d is named twice; remove one", id)
		}
	}
}

// DomainBandwidth shapes an interface's traffic.
type DomainBandwidth struct {
	// The limit on what the guest receives.
	Inbound *DomainRate `pulumi:"inbound,optional"`
	// The limit on what the guest sends.
	Outbound *DomainRate `pulumi:"outbound,optional"`
}

// DomainRate limits one direction of traffic. Its sizes are bytes, not bits, and are rounded up to whole KiB.
type DomainRate struct {
	// What may pass in a second on average, such as `10MiB`.
	Average Size `pulumi:"average"`
	// What may pass in a second during a burst. Linux ignores it for outbound traffic.
	Peak Size `pulumi:"peak,optional"`
	// What may pass in one burst.
	Burst Size `pulumi:"burst,optional"`
}

// Validate refuses sizes that are too large for libvirt, and a peak below the average.
func (l DomainRate) Validate(r field.Report) {
	for i, size := range []Size{l.Average, l.Peak, l.Burst} {
		if size.Bytes() > math.MaxInt32*KiB {
			r.Failf([]string{"average", "peak", "burst"}[i], "%s is more than libvirt can count; stay below 2TiB", size)
		}
	}
	if l.Peak.Bytes() != 0 && l.Peak.Bytes() < l.Average.Bytes() {
		r.Failf("peak", "%s is less than average (%s); raise it, or remove it", l.Peak, l.Average)
	}
}

func (n DomainInterface) validateTraffic(r field.Report) {
	if n.Direct == nil || r.Unknown("direct") {
		return
	}
	if n.Filter != nil {
		r.Failf("filter", "libvirt cannot filter a direct interface; use network or bridge, or remove it")
	}
	if n.MTU != 0 {
		r.Failf("mtu", "a direct interface has the MTU of the host's device; set it there, and remove this")
	}
}
