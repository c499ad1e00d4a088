package spec

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainCPUFeature adds a flag to the CPU's model, or takes one away.
type DomainCPUFeature struct {
	// libvirt's name for the flag, such as `vmx` or `avx2`.
	Name string `pulumi:"name"`
	// What to do about it: `require`, `disable`, `optional`, `force` or `forbid`.
	Policy Token `pulumi:"policy,optional" default:"require"`
}

// Validate checks the flag's name and the policy.
func (f DomainCPUFeature) Validate(r field.Report) {
	validateLine(r, "name", f.Name)
	if f.Name == "" {
		r.Failf("name", "is empty; name a flag, such as \"vmx\"")
	}
	requireOneOf(r, "policy", f.Policy, "require", "disable", "optional", "force", "forbid")
}

// DomainCPUPin keeps one vCPU on some of the host's CPUs.
type DomainCPUPin struct {
	// The vCPU's number, from 0.
	VCPU int `pulumi:"vcpu" range:"0,4095"`
	// The host's CPUs, such as `2` or `4-7,12`.
	HostCPUs CPUSet `pulumi:"hostCpus"`
}

func (c DomainCPU) validateTuning(r field.Report) {
	for i, feature := range c.Features {
		if slices.ContainsFunc(c.Features[:i], func(f DomainCPUFeature) bool { return f.Name == feature.Name }) {
			r.Failf(field.Index("features", i)+".name", "%q is listed twice; remove one", feature.Name)
		}
	}
	for i, pin := range c.Pins {
		if !r.Unknown("pins") && slices.ContainsFunc(c.Pins[:i], func(p DomainCPUPin) bool { return p.VCPU == pin.VCPU }) {
			r.Failf(field.Index("pins", i)+".vcpu", "vCPU %d is pinned twice; list all its CPUs in one entry", pin.VCPU)
		}
	}
}

// validateTuningLimits checks the pins against the vCPUs, and the page size against the memory. Both must be known.
func (d DomainArgs) validateTuningLimits(r field.Report) {
	for i, pin := range field.OrDefaults(d.CPU).Pins {
		if d.VCPUs != 0 && pin.VCPU >= d.VCPULimit() {
			r.Failf(field.Index("cpu.pins", i)+".vcpu", "the VM has no vCPU %d; they are numbered 0 to %d", pin.VCPU, d.VCPULimit()-1)
		}
	}
	if size := field.OrDefaults(d.HugePages).Size; d.Memory != "" && size.Bytes() != 0 && d.MemoryLimitMiB()*MiB%size.Bytes() != 0 {
		r.Failf("hugePages.size", "the VM's %d MiB are no whole number of %s pages; change maxMemory, or memory if that is not set",
			d.MemoryLimitMiB(), size)
	}
}

// DomainHugePages backs a VM's memory with huge pages, which the host must have reserved.
type DomainHugePages struct {
	// The size of a page, such as `2MiB` or `1GiB`. Defaults to the host's.
	Size Size `pulumi:"size,optional"`
}

// Validate checks that the page size is a power of two, from 1KiB up.
func (h DomainHugePages) Validate(r field.Report) {
	if bytes := h.Size.Bytes(); bytes != 0 && (bytes < KiB || bits.OnesCount64(bytes) != 1) {
		r.Failf("size", "%s is no page size; write one such as \"2MiB\" or \"1GiB\"", h.Size)
	}
}

// CPUSet is some of a host's CPUs in libvirt's notation, such as 0-3,^2,8.
type CPUSet string

// maxHostCPUs is libvirt's limit.
const maxHostCPUs = 16384

var cpuRange = regexp.MustCompile(`^(?:\^(\d{1,5})|(\d{1,5})(?:-(\d{1,5}))?)$`)

// Normalize checks the set, and spells it as libvirt does.
func (s CPUSet) Normalize() (string, error) {
	var ranges []string
	in := s.members()
	for cpu := 0; cpu < len(in); cpu++ {
		if !in[cpu] {
			continue
		}
		text := strconv.Itoa(cpu)
		if length := slices.Index(in[cpu:], false); length > 1 {
			cpu += length - 1
			text += "-" + strconv.Itoa(cpu)
		}
		ranges = append(ranges, text)
	}
	if len(ranges) == 0 {
		return "", fmt.Errorf("%q is not a set of CPUs; write numbers and rising ranges, such as \"2\" or \"4-7,12\"", s)
	}
	return strings.Join(ranges, ","), nil
}

// members returns for each CPU whether it is in the set, or nil for an invalid set. The last element is always false.
func (s CPUSet) members() []bool {
	in := make([]bool, maxHostCPUs+1)
	for part := range strings.SplitSeq(strings.ReplaceAll(string(s), " ", ""), ",") {
		match := cpuRange.FindStringSubmatch(part)
		if match == nil {
			return nil
		}
		first, _ := strconv.Atoi(match[1] + match[2])
		last, err := strconv.Atoi(match[3])
		if err != nil {
			last = first
		}
		if last < first || last >= maxHostCPUs {
			return nil
		}
		for cpu := first; cpu <= last; cpu++ {
			in[cpu] = match[1] == ""
		}
	}
	return in
}
