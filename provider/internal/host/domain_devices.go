package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Device is the XML of one device, as libvirtxml's types give it.
type Device interface{ Marshal() (string, error) }

// Attach adds a device.
func (d Domain) Attach(ctx context.Context, device Device, scope Scope) error {
	return d.deviceCall(ctx, "attach a device to", device, func(l *libvirt.Libvirt, doc string) error {
		return l.DomainAttachDeviceFlags(d.Domain, doc, uint32(scope))
	})
}

// Detach asks for a device's removal. It succeeds even when a running guest ignores the request.
func (d Domain) Detach(ctx context.Context, device Device, scope Scope) error {
	return d.deviceCall(ctx, "detach a device from", device, func(l *libvirt.Libvirt, doc string) error {
		return l.DomainDetachDeviceFlags(d.Domain, doc, uint32(scope))
	})
}

// UpdateLive changes a CD's medium, or what an interface is plugged into, in the running domain.
func (d Domain) UpdateLive(ctx context.Context, device Device) error {
	return d.deviceCall(ctx, "change a device of", device, func(l *libvirt.Libvirt, doc string) error {
		return l.DomainUpdateDeviceFlags(d.Domain, doc, libvirt.DomainDeviceModifyLive)
	})
}

func (d Domain) deviceCall(ctx context.Context, action string, device Device, send func(*libvirt.Libvirt, string) error) error {
	doc, err := device.Marshal()
	if err != nil {
		return domainError(action, d.Name, err)
	}
	return d.doSlow(ctx, action, func(l *libvirt.Libvirt) error { return send(l, doc) })
}

// SetLiveDiskLimits throttles a disk of the running domain. It ends any bursts, which might contradict the new limits.
func (d Domain) SetLiveDiskLimits(ctx context.Context, target string, limits spec.DomainDiskLimits) error {
	var params []libvirt.TypedParam
	for name, value := range map[string]uint64{
		"total_bytes_sec": limits.BytesPerSecond.Bytes(), "total_iops_sec": uint64(limits.IOPS),
		"read_bytes_sec": limits.ReadBytesPerSecond.Bytes(), "read_iops_sec": uint64(limits.ReadIOPS),
		"write_bytes_sec": limits.WriteBytesPerSecond.Bytes(), "write_iops_sec": uint64(limits.WriteIOPS),
	} {
		params = append(params,
			libvirt.TypedParam{Field: name, Value: *libvirt.NewTypedParamValueUllong(value)},
			libvirt.TypedParam{Field: name + "_max", Value: *libvirt.NewTypedParamValueUllong(0)})
	}
	return d.doSlow(ctx, "limit a disk of", func(l *libvirt.Libvirt) error {
		return l.DomainSetBlockIOTune(d.Domain, target, params, uint32(libvirt.DomainAffectLive))
	})
}

// GrowLiveDisk resizes a disk through the running domain that has it open, so that the guest sees the new size. It
// leaves alone a disk that is large enough, because libvirt would shrink it without complaint.
func (d Domain) GrowLiveDisk(ctx context.Context, target string, bytes uint64) error {
	return d.doSlow(ctx, "grow disk "+target+" of", func(l *libvirt.Libvirt) error {
		_, capacity, _, err := l.DomainGetBlockInfo(d.Domain, target, 0)
		if err != nil || capacity >= bytes {
			return err
		}
		return l.DomainBlockResize(d.Domain, target, bytes, libvirt.DomainBlockResizeBytes)
	})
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
