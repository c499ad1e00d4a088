package virtxml

import (
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func readTraffic(nic *libvirtxml.DomainInterface, args *spec.DomainInterface) {
	args.MTU, args.Filter = int(orZero(nic.MTU).Size), readFilterRef(nic.FilterRef)
	if vlan := readVLAN(nic.VLan); !sameVLAN(vlan, args.VLAN) {
		args.VLAN = vlan
	}
	known, has := field.OrDefaults(args.Bandwidth), orZero(nic.Bandwidth)
	read := spec.DomainBandwidth{Inbound: readRate(has.Inbound, known.Inbound), Outbound: readRate(has.Outbound, known.Outbound)}
	if !change.Same(read, known) {
		args.Bandwidth = nil
		if read != (spec.DomainBandwidth{}) {
			args.Bandwidth = &read
		}
	}
}

// writeTraffic sets an interface's MTU, filter, VLAN and bandwidth. A filter or VLAN that already matches is left alone,
// since it may hold more than the inputs describe.
func writeTraffic(nic *libvirtxml.DomainInterface, args spec.DomainInterface) {
	nic.MTU = nil
	if args.MTU != 0 {
		nic.MTU = &libvirtxml.DomainInterfaceMTU{Size: uint(args.MTU)}
	}
	if !change.Same(readFilterRef(nic.FilterRef), args.Filter) {
		nic.FilterRef = filterRef(args.Filter)
	}
	if !sameVLAN(readVLAN(nic.VLan), args.VLAN) {
		nic.VLan = vlanOf(args.VLAN)
	}
	want, has := field.OrDefaults(args.Bandwidth), orZero(nic.Bandwidth)
	if !change.Same(readRate(has.Inbound, want.Inbound), want.Inbound) {
		has.Inbound = withRate(has.Inbound, want.Inbound)
	}
	if !change.Same(readRate(has.Outbound, want.Outbound), want.Outbound) {
		has.Outbound = withRate(has.Outbound, want.Outbound)
	}
	nic.Bandwidth = nil
	if has.Inbound != nil || has.Outbound != nil {
		nic.Bandwidth = &has
	}
}

func sameVLAN(a, b *spec.DomainVLAN) bool { return change.Same(orZero(a), orZero(b)) }

func readVLAN(vlan *libvirtxml.DomainInterfaceVLan) *spec.DomainVLAN {
	if len(orZero(vlan).Tags) == 0 {
		return nil
	}
	args := &spec.DomainVLAN{}
	isTrunk := vlan.Trunk == "yes" || len(vlan.Tags) > 1
	for _, tag := range vlan.Tags {
		if tag.NativeMode != "" || !isTrunk {
			args.ID = int(tag.ID)
		} else {
			args.Trunk = append(args.Trunk, int(tag.ID))
		}
	}
	return args
}

func vlanOf(args *spec.DomainVLAN) *libvirtxml.DomainInterfaceVLan {
	if args == nil {
		return nil
	}
	if len(args.Trunk) == 0 {
		return &libvirtxml.DomainInterfaceVLan{Tags: []libvirtxml.DomainInterfaceVLanTag{{ID: uint(args.ID)}}}
	}
	vlan := &libvirtxml.DomainInterfaceVLan{Trunk: "yes"}
	if args.ID != 0 {
		vlan.Tags = append(vlan.Tags, libvirtxml.DomainInterfaceVLanTag{ID: uint(args.ID), NativeMode: "untagged"})
	}
	for _, id := range args.Trunk {
		vlan.Tags = append(vlan.Tags, libvirtxml.DomainInterfaceVLanTag{ID: uint(id)})
	}
	return vlan
}

func readRate(has *libvirtxml.DomainInterfaceBandwidthParams, known *spec.DomainRate) *spec.DomainRate {
	if orZero(orZero(has).Average) == 0 {
		return nil
	}
	read := func(kib *int, known spec.Size) spec.Size {
		if orZero(kib) == orZero(wholeKiB(known)) {
			return known
		}
		return sizeOrAbsent(uint64(orZero(kib)) * spec.KiB)
	}
	was := orZero(known)
	return &spec.DomainRate{Average: read(has.Average, was.Average), Peak: read(has.Peak, was.Peak), Burst: read(has.Burst, was.Burst)}
}

// withRate returns the wanted limit with the present one's guaranteed floor, which no input describes.
func withRate(has *libvirtxml.DomainInterfaceBandwidthParams, want *spec.DomainRate) *libvirtxml.DomainInterfaceBandwidthParams {
	floor, rate := orZero(has).Floor, orZero(want)
	if want == nil && floor == nil {
		return nil
	}
	return &libvirtxml.DomainInterfaceBandwidthParams{
		Average: wholeKiB(rate.Average), Peak: wholeKiB(rate.Peak), Burst: wholeKiB(rate.Burst), Floor: floor,
	}
}
