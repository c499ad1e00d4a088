package host

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Node is the machine that a daemon runs on.
type Node struct {
	CPUs                              int
	MemoryBytes, FreeMemoryBytes      uint64
	LibvirtVersion, HypervisorVersion string
}

// Node measures the machine.
func (h *Host) Node(ctx context.Context) (Node, error) {
	node, err := call(ctx, h, func(l *libvirt.Libvirt) (node Node, err error) {
		_, memoryKiB, cpus, _, _, _, _, _, err := l.NodeGetInfo()
		if err != nil {
			return node, err
		}
		library, err := l.ConnectGetLibVersion()
		if err != nil {
			return node, err
		}
		// A host without QEMU has no version of it, and not every system can tell its free memory.
		hypervisor, err := l.ConnectGetVersion()
		if err != nil && !IsRefusal(err) {
			return node, err
		}
		free, err := l.NodeGetFreeMemory()
		if IsRefusal(err) {
			err = nil
		}
		return Node{
			CPUs: int(cpus), MemoryBytes: memoryKiB << 10, FreeMemoryBytes: free,
			LibvirtVersion: formatVersion(library), HypervisorVersion: formatVersion(hypervisor),
		}, err
	})
	if err != nil {
		return node, fmt.Errorf("describe the host: %w", err)
	}
	return node, nil
}

func formatVersion(version uint64) string {
	return fmt.Sprintf("%d.%d.%d", version/1_000_000, version/1000%1000, version%1000)
}

// NodeDevices describes the machine's devices that have a capability, such as pci, or all of them for none.
func (h *Host) NodeDevices(ctx context.Context, capability string) ([]spec.NodeDevice, error) {
	const mostDevices = 65536 // the protocol's limit
	var filter libvirt.OptString
	if capability != "" {
		filter = libvirt.OptString{capability}
	}
	names, err := call(ctx, h, func(l *libvirt.Libvirt) ([]string, error) { return l.NodeListDevices(filter, mostDevices, 0) })
	if err != nil {
		return nil, fmt.Errorf("list the host's devices: %w", err)
	}
	var devices []spec.NodeDevice
	for _, name := range names {
		var device spec.NodeDevice
		doc, err := call(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.NodeDeviceGetXMLDesc(name, 0) })
		if IsNotFound(err) || HasCode(err, CodeInternalError) {
			continue // It has just been unplugged. libvirt 11 gives no cause for a network interface that is gone.
		}
		if err == nil {
			device, err = virtxml.NodeDevice(doc)
		}
		if err != nil {
			return nil, fmt.Errorf("read the host's device %q: %w", name, err)
		}
		devices = append(devices, device)
	}
	return devices, nil
}

// HasInterface reports whether the machine is known to have a network interface of this name.
//
// libvirt's interface driver is often not installed, and its node devices leave out bridges, bonds and VLANs. So this asks for
// the interface's file in sysfs as if it were a saved VM, which only reads. A file that is there fails as a bad image, and
// one that is missing fails to open.
func (h *Host) HasInterface(ctx context.Context, name string) (bool, error) {
	_, err := call(ctx, h, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainSaveImageGetXMLDesc("/sys/class/net/"+name+"/ifindex", 0)
	})
	if IsRefusal(err) {
		return HasCode(err, CodeOperationFailed), nil
	}
	return false, objectError("look for", fmt.Sprintf("the host's interface %q", name), err)
}

// Capabilities says what the host can run. It is asked once.
func (h *Host) Capabilities(ctx context.Context) (*libvirtxml.Caps, error) {
	return h.capabilities.Get(ctx, "the host's capabilities", func(ctx context.Context) (*libvirtxml.Caps, error) {
		doc, err := call(ctx, h, (*libvirt.Libvirt).ConnectGetCapabilities)
		if err != nil {
			return nil, objectError("read", "the host's capabilities", err)
		}
		caps := &libvirtxml.Caps{}
		return caps, objectError("parse", "the host's capabilities", caps.Unmarshal(doc))
	})
}

// Hostname is the name that the machine gives itself. It is asked once.
func (h *Host) Hostname(ctx context.Context) (string, error) {
	return h.hostname.Get(ctx, "the host's name", func(ctx context.Context) (string, error) {
		name, err := call(ctx, h, (*libvirt.Libvirt).ConnectGetHostname)
		return name, objectError("read", "the host's name", err)
	})
}

// MajorVersion is the first number of libvirt's version on the host.
func (h *Host) MajorVersion(ctx context.Context) (int, error) {
	version, err := call(ctx, h, (*libvirt.Libvirt).ConnectGetLibVersion)
	return int(version / 1_000_000), objectError("read", "libvirt's version", err)
}

// QEMUMajorVersion is the first number of QEMU's version.
func (h *Host) QEMUMajorVersion(ctx context.Context) (int, error) {
	version, err := call(ctx, h, (*libvirt.Libvirt).ConnectGetVersion)
	return int(version / 1_000_000), objectError("read", "QEMU's version", err)
}
