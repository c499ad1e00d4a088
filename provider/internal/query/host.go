// Package query holds the functions that describe a host and its objects.
package query

import (
	"context"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// GetHost describes the hypervisor: its CPUs, memory and versions, and what it can run.
//
// In the Go, TypeScript and Python SDKs it takes no arguments. There, use getNamedHost for one of the provider's `hosts`.
type GetHost struct{}

// GetNamedHost describes one of the provider's `hosts`, as getHost does.
type GetNamedHost struct{ GetHost }

// HostQuery names a host.
type HostQuery struct {
	// One of the provider's `hosts`. Defaults to the host of its `uri`.
	HostName string `pulumi:"host,optional"`
}

// FoundHost is the result of getHost.
type FoundHost struct {
	// The hypervisor's host name.
	Hostname string `pulumi:"hostname"`
	// Its architecture, such as `x86_64`.
	Arch string `pulumi:"arch"`
	// libvirt's name for its CPU model.
	CPUModel string `pulumi:"cpuModel"`
	// The number of logical CPUs.
	CPUs int `pulumi:"cpus"`
	// All of its memory.
	MemoryBytes uint64 `pulumi:"memoryBytes"`
	// The memory that nothing uses at the moment.
	FreeMemoryBytes uint64 `pulumi:"freeMemoryBytes"`
	// The version of libvirt, such as `9.0.0`.
	LibvirtVersion string `pulumi:"libvirtVersion"`
	// The version of QEMU.
	HypervisorVersion string `pulumi:"hypervisorVersion"`
	// Whether it can run guests with KVM.
	KVM bool `pulumi:"kvm"`
	// Whether it has an IOMMU, which passing PCI devices through needs.
	IOMMU bool `pulumi:"iommu"`
	// The architectures that it can run.
	Guests []spec.GuestSupport `pulumi:"guests"`
}

// Invoke reads the host's capabilities and measures it.
func (GetHost) Invoke(ctx context.Context, query HostQuery) (FoundHost, error) {
	h, err := lifecycle.NamedHost(ctx, query.HostName)
	if err != nil {
		return FoundHost{}, err
	}
	identity, err := h.Identity(ctx)
	if err != nil {
		return FoundHost{}, err
	}
	caps, err := h.Capabilities(ctx)
	if err != nil {
		return FoundHost{}, err
	}
	node, err := h.Node(ctx)
	found := FoundHost{
		Hostname: identity.Hostname, CPUs: node.CPUs, MemoryBytes: node.MemoryBytes, FreeMemoryBytes: node.FreeMemoryBytes,
		LibvirtVersion: node.LibvirtVersion, HypervisorVersion: node.HypervisorVersion, Guests: virtxml.GuestSupport(caps),
		IOMMU: caps.Host.IOMMU != nil && caps.Host.IOMMU.Support == "yes",
	}
	if cpu := caps.Host.CPU; cpu != nil {
		found.Arch, found.CPUModel = cpu.Arch, cpu.Model
	}
	found.KVM = slices.ContainsFunc(found.Guests, func(g spec.GuestSupport) bool { return slices.Contains(g.Types, string(spec.KVM)) })
	return found, err
}

// GetNodeDevices lists the hypervisor's own devices, with the addresses and IOMMU groups that `hostDevices` needs.
type GetNodeDevices struct{}

// FoundNodeDevices is the result of getNodeDevices.
type FoundNodeDevices struct {
	// The devices that match, in the order of their names.
	Devices []spec.NodeDevice `pulumi:"devices"`
}

// Invoke lists the devices that match the query.
func (GetNodeDevices) Invoke(ctx context.Context, query spec.NodeDeviceQuery) (FoundNodeDevices, error) {
	h, err := lifecycle.NamedHost(ctx, query.HostName)
	if err != nil {
		return FoundNodeDevices{}, err
	}
	devices, err := h.NodeDevices(ctx, string(query.Capability))
	devices = slices.DeleteFunc(devices, func(device spec.NodeDevice) bool { return !query.Matches(device) })
	slices.SortFunc(devices, func(a, b spec.NodeDevice) int { return strings.Compare(a.Name, b.Name) })
	return FoundNodeDevices{Devices: devices}, err
}
