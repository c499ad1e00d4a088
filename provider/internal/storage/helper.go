package storage

import (
	"context"
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file runs helper domains. libvirt's own copy of a volume shows no progress, cannot be stopped, and does not keep a
// VM from starting on the original. A block job of a paused domain does all three.

// startHelper starts a paused domain that has the files of some disks, for the work that has this token. It ends when
// release is called, or this process dies; StopHelper also waits for that.
func startHelper(ctx context.Context, h *host.Host, token string, disks ...libvirtxml.DomainDisk) (host.Domain, func(), error) {
	caps, err := h.Capabilities(ctx)
	if err != nil {
		return host.Domain{}, nil, err
	}
	helper, release, err := h.StartPaused(ctx, virtxml.Helper(token, caps, disks))
	if err != nil {
		return helper, nil, fmt.Errorf("open the disk for copying, which no VM may have started on: %w", err)
	}
	return helper, release, nil
}

// rawDisk returns a helper's disk that has the volume's bytes as they are, whatever its format.
func (v *poolVolume) rawDisk() libvirtxml.DomainDisk {
	file := v.VolumeFile
	file.Format = spec.FormatRaw
	return *virtxml.DiskWith(virtxml.ImageOf(file))
}

// StopHelper ends the helper of the work that has this token, if there is one.
func StopHelper(ctx context.Context, h *host.Host, token string) error {
	helper, err := h.Domain(ctx, virtxml.HelperUUID(token))
	if err == nil {
		err = helper.ForceOff(ctx)
	}
	return host.IgnoreNotFound(err)
}

// DefineHelper defines a domain that has the files of some disks, and is never started.
func DefineHelper(ctx context.Context, h *host.Host, token string, disks ...libvirtxml.DomainDisk) (host.Domain, error) {
	caps, err := h.Capabilities(ctx)
	if err != nil {
		return host.Domain{}, err
	}
	return h.DefineDomain(ctx, virtxml.Helper(token, caps, disks))
}

// RemoveHelper undefines what DefineHelper has defined for this token, if it is there. The files stay.
func RemoveHelper(ctx context.Context, h *host.Host, token string) error {
	helper, err := h.Domain(ctx, virtxml.HelperUUID(token))
	if err == nil {
		err = helper.Undefine(ctx, true)
	}
	return host.IgnoreNotFound(err)
}
