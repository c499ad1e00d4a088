package virtxml

import (
	"cmp"
	"reflect"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func writeCPUFeatures(def *libvirtxml.Domain, args spec.DomainArgs) {
	cpu := ensure(&def.CPU)
	cpu.Features = nil
	for _, feature := range orZero(args.CPU).Features {
		cpu.Features = append(cpu.Features, libvirtxml.DomainCPUFeature{Name: feature.Name, Policy: string(feature.Policy)})
	}
}

func writePinning(def *libvirtxml.Domain, args spec.DomainArgs) {
	want, vcpu, tune := orZero(args.CPU), ensure(&def.VCPU), ensure(&def.CPUTune)
	vcpu.CPUSet = string(want.HostCPUs)
	if want.HostCPUs != "" {
		vcpu.Placement = "static"
	}
	tune.VCPUPin, tune.EmulatorPin = nil, nil
	for _, pin := range want.Pins {
		tune.VCPUPin = append(tune.VCPUPin, libvirtxml.DomainCPUTuneVCPUPin{VCPU: uint(pin.VCPU), CPUSet: string(pin.HostCPUs)})
	}
	if want.EmulatorCPUs != "" {
		tune.EmulatorPin = &libvirtxml.DomainCPUTuneEmulatorPin{CPUSet: string(want.EmulatorCPUs)}
	}
}

// readCPUTuning sets the CPU's features and pinning. libvirt spells sets of CPUs as the inputs do, so they need no
// conversion.
func readCPUTuning(def *libvirtxml.Domain, args *spec.DomainArgs) {
	known, tune := orZero(args.CPU), orZero(def.CPUTune)
	actual := known
	actual.HostCPUs, actual.EmulatorCPUs = spec.CPUSet(orZero(def.VCPU).CPUSet), spec.CPUSet(orZero(tune.EmulatorPin).CPUSet)
	actual.Features, actual.Pins = nil, nil
	for _, f := range orZero(def.CPU).Features {
		actual.Features = append(actual.Features, spec.DomainCPUFeature{Name: f.Name, Policy: spec.Token(cmp.Or(f.Policy, "require"))})
	}
	for _, pin := range tune.VCPUPin {
		actual.Pins = append(actual.Pins, spec.DomainCPUPin{VCPU: int(pin.VCPU), HostCPUs: spec.CPUSet(pin.CPUSet)})
	}
	sortLike(actual.Features, known.Features, func(f spec.DomainCPUFeature) string { return f.Name })
	sortLike(actual.Pins, known.Pins, func(p spec.DomainCPUPin) int { return p.VCPU })
	if args.CPU != nil || !reflect.ValueOf(actual).IsZero() {
		args.CPU = &actual
	}
}

// writeHugePages sets the default page size. Sizes for some NUMA nodes only stay for as long as there are huge pages.
func writeHugePages(def *libvirtxml.Domain, args spec.DomainArgs) {
	if args.HugePages == nil {
		if def.MemoryBacking != nil {
			def.MemoryBacking.MemoryHugePages = nil
		}
		return
	}
	pages := ensure(&ensure(&def.MemoryBacking).MemoryHugePages)
	pages.Hugepages = without(pages.Hugepages, func(p libvirtxml.DomainMemoryHugepage) bool { return p.Nodeset == "" })
	if bytes := args.HugePages.Size.Bytes(); bytes != 0 {
		pages.Hugepages = append(pages.Hugepages, libvirtxml.DomainMemoryHugepage{Size: uint(bytes / spec.KiB), Unit: "KiB"})
	}
}

// readHugePages sets hugePages. It ignores page sizes that apply to some NUMA nodes only.
func readHugePages(def *libvirtxml.Domain, args *spec.DomainArgs) {
	pages := orZero(def.MemoryBacking).MemoryHugePages
	if pages == nil {
		args.HugePages = nil
		return
	}
	actual := spec.DomainHugePages{}
	if page, ok := find(pages.Hugepages, func(p libvirtxml.DomainMemoryHugepage) bool { return p.Nodeset == "" }); ok {
		actual.Size = spec.SizeOf(uint64(page.Size) * spec.KiB)
	}
	if args.HugePages == nil || args.HugePages.Size.Bytes() != actual.Size.Bytes() {
		args.HugePages = &actual
	}
}
