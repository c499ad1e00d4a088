package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
)

// Device is the XML of one device, as libvirtxml's types give it.
type Device interface{ Marshal() (string, error) }

// The definitions that a device call can act on.
const (
	InLive  = libvirt.DomainDeviceModifyLive
	InSaved = libvirt.DomainDeviceModifyConfig
)

// Attach adds a device.
func (d Domain) Attach(ctx context.Context, device Device, which libvirt.DomainDeviceModifyFlags) error {
	return d.deviceCall(ctx, "attach a device to", device, func(l *libvirt.Libvirt, doc string) error {
		return l.DomainAttachDeviceFlags(d.Domain, doc, uint32(which))
	})
}

// Detach asks for a device's removal. It succeeds even when a running guest ignores the request.
func (d Domain) Detach(ctx context.Context, device Device, which libvirt.DomainDeviceModifyFlags) error {
	return d.deviceCall(ctx, "detach a device from", device, func(l *libvirt.Libvirt, doc string) error {
		return l.DomainDetachDeviceFlags(d.Domain, doc, uint32(which))
	})
}

// UpdateLive changes a CD's medium, or what an interface is plugged into, in the running domain.
func (d Domain) UpdateLive(ctx context.Context, device Device) error {
	return d.deviceCall(ctx, "change a device of", device, func(l *libvirt.Libvirt, doc string) error {
		return l.DomainUpdateDeviceFlags(d.Domain, doc, InLive)
	})
}

func (d Domain) deviceCall(ctx context.Context, action string, device Device, call func(*libvirt.Libvirt, string) error) error {
	doc, err := device.Marshal()
	if err != nil {
		return domainError(action, d.Name, err)
	}
	return d.doSlow(ctx, action, func(l *libvirt.Libvirt) error { return call(l, doc) })
}

// SetLiveVCPUs plugs vCPUs into the running domain.
func (d Domain) SetLiveVCPUs(ctx context.Context, count int) error {
	return d.doSlow(ctx, "add vCPUs to", func(l *libvirt.Libvirt) error {
		return l.DomainSetVcpusFlags(d.Domain, uint32(count), uint32(libvirt.DomainVCPULive))
	})
}

// SetLiveMemory gives the running domain's balloon a new target, which the guest moves to in its own time.
func (d Domain) SetLiveMemory(ctx context.Context, kib uint64) error {
	return d.doSlow(ctx, "add memory to", func(l *libvirt.Libvirt) error {
		return l.DomainSetMemoryFlags(d.Domain, kib, uint32(libvirt.DomainMemLive))
	})
}
