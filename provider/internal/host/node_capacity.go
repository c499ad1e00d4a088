package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
)

// This file asks whether a host has room for a guest, and a CPU that can run it.

// Commitment is the memory that a host's domains have.
type Commitment struct{ RunningBytes, StoppedBytes uint64 }

// Commitment adds up the memory of all domains.
func (h *Host) Commitment(ctx context.Context) (sum Commitment, _ error) {
	domains, err := h.Domains(ctx, 0)
	if err != nil {
		return sum, err
	}
	each, err := concurrent.Map(domains, SurveyWidth, func(d Domain) (Commitment, error) {
		one, err := call(ctx, h, func(l *libvirt.Libvirt) (Commitment, error) {
			state, limitKiB, memoryKiB, _, _, err := l.DomainGetInfo(d.Domain)
			if libvirt.DomainState(state) == libvirt.DomainShutoff {
				return Commitment{StoppedBytes: limitKiB << 10}, err
			}
			return Commitment{RunningBytes: memoryKiB << 10}, err
		})
		return one, domainError("read the memory of", d.Name, IgnoreNotFound(err))
	})
	for _, one := range each {
		sum.RunningBytes, sum.StoppedBytes = sum.RunningBytes+one.RunningBytes, sum.StoppedBytes+one.StoppedBytes
	}
	return sum, err
}

// AvailableMemory returns the memory that is free or holds only caches. It is not known on every system.
func (h *Host) AvailableMemory(ctx context.Context) (bytes uint64, known bool, _ error) {
	stats, err := call(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.NodeGetMemoryStats, error) {
		_, count, err := l.NodeGetMemoryStats(0, int32(libvirt.NodeMemoryStatsAllCells), 0)
		if err != nil {
			return nil, err
		}
		stats, _, err := l.NodeGetMemoryStats(count, int32(libvirt.NodeMemoryStatsAllCells), 0)
		return stats, err
	})
	if IsRefusal(err) {
		return 0, false, nil
	}
	for _, stat := range stats {
		if stat.Field != libvirt.NodeMemoryStatsTotal {
			bytes += stat.Value << 10
		}
	}
	return bytes, err == nil, objectError("read", "the host's memory", err)
}

// HostModel returns the CPU that a guest with the host's own gets in a definition's kind of hypervisor, or nil.
func (h *Host) HostModel(ctx context.Context, def *libvirtxml.Domain) (*libvirtxml.DomainCPU, error) {
	doc, err := callSlow(ctx, h, func(l *libvirt.Libvirt) (string, error) {
		return l.ConnectGetDomainCapabilities(nil, libvirt.OptString{def.OS.Type.Arch}, nil, libvirt.OptString{def.Type}, 0)
	})
	var caps libvirtxml.DomainCaps
	if err == nil {
		err = caps.Unmarshal(doc)
	}
	if err != nil || caps.CPU == nil {
		return nil, objectError("read", "the host's CPU", err)
	}
	for _, mode := range caps.CPU.Modes {
		if mode.Name != "host-model" || len(mode.Models) == 0 {
			continue
		}
		cpu := &libvirtxml.DomainCPU{Mode: "custom", Match: "exact", Model: &libvirtxml.DomainCPUModel{Value: mode.Models[0].Name}}
		for _, feature := range mode.Features {
			cpu.Features = append(cpu.Features, libvirtxml.DomainCPUFeature(feature))
		}
		return cpu, nil
	}
	return nil, nil
}

// CheckCPU fails with libvirt's reason, as a refusal, if the host cannot give a guest of a definition's kind this CPU.
func (h *Host) CheckCPU(ctx context.Context, def *libvirtxml.Domain, cpu *libvirtxml.DomainCPU) error {
	doc, err := cpu.Marshal()
	if err != nil {
		return err
	}
	return h.doSlow(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.ConnectCompareHypervisorCPU(nil, libvirt.OptString{def.OS.Type.Arch}, nil, libvirt.OptString{def.Type}, doc,
			uint32(libvirt.ConnectCompareCPUFailIncompatible))
		return err
	})
}
