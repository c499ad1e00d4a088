package host

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// savedSetting gives one value of the saved definition what to has, unless from has that already.
type savedSetting func(d Domain, ctx context.Context, from, to *libvirtxml.Domain) error

// SetSavedSettings takes the saved definition from one document to another that DiffersOnlyInSettings, with a call for
// each value that differs. If libvirt refuses one, the earlier ones are taken back.
func (d Domain) SetSavedSettings(ctx context.Context, fromXML, toXML virtxml.DomainXML) error {
	from, fromErr := fromXML.Parse()
	to, toErr := toXML.Parse()
	if err := errors.Join(fromErr, toErr); err != nil {
		return domainError("write", d.Name, err)
	}
	settings := []savedSetting{Domain.setSavedRecord, Domain.setSavedDescription, Domain.setSavedVCPUs, Domain.setSavedMemory}
	for i, set := range settings {
		err := set(d, ctx, from, to)
		if IsRefusal(err) {
			for _, undo := range slices.Backward(settings[:i]) {
				err = errors.Join(err, undo(d, ctx, to, from))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d Domain) setSavedRecord(ctx context.Context, from, to *libvirtxml.Domain) error {
	had, hadErr := virtxml.RecordOf(from)
	record, err := virtxml.RecordOf(to)
	if err = errors.Join(hadErr, err); err != nil || (had.Version == record.Version && had.XML() == record.XML()) {
		return err
	}
	return d.SetRecord(ctx, record, InSaved)
}

func (d Domain) setSavedDescription(ctx context.Context, from, to *libvirtxml.Domain) error {
	if from.Description == to.Description {
		return nil
	}
	return d.setDescription(ctx, to.Description, libvirt.DomainAffectConfig)
}

func (d Domain) setSavedVCPUs(ctx context.Context, from, to *libvirtxml.Domain) error {
	online := cmp.Or(to.VCPU.Current, to.VCPU.Value)
	if online == cmp.Or(from.VCPU.Current, from.VCPU.Value) {
		return nil
	}
	return d.do(ctx, "set the vCPUs of", func(l *libvirt.Libvirt) error {
		return l.DomainSetVcpusFlags(d.Domain, uint32(online), uint32(libvirt.DomainVCPUConfig))
	})
}

func (d Domain) setSavedMemory(ctx context.Context, from, to *libvirtxml.Domain) error {
	set := func(had, kib uint, flags libvirt.DomainMemoryModFlags) error {
		if had == kib {
			return nil
		}
		return d.do(ctx, "set the memory of", func(l *libvirt.Libvirt) error {
			return l.DomainSetMemoryFlags(d.Domain, uint64(kib), uint32(libvirt.DomainMemConfig|flags))
		})
	}
	if err := set(from.Memory.Value, to.Memory.Value, libvirt.DomainMemMaximum); err != nil {
		return err
	}
	return set(from.CurrentMemory.Value, to.CurrentMemory.Value, 0)
}
