package storage

import (
	"context"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// maxChain is the deepest backing chain that libvirt accepts.
const maxChain = 200

// ChainToDeclare returns the files under a qcow2 volume, from the top down, if its disk must name them.
//
// AppArmor's helper grants QEMU a backing file by reading the overlay, but is itself confined to a few directories.
// Elsewhere the chain is left to the files' headers, because a declared one is wrong after an offline `qemu-img rebase`.
func ChainToDeclare(ctx context.Context, handle host.Volume) ([]virtxml.VolumeFile, error) {
	return chainToDeclare(ctx, handle.Host(), func() (*poolVolume, error) { return describeVolume(ctx, handle) })
}

// diskImage describes the volume for a disk, with the files under it if the disk must name them.
func (v *poolVolume) diskImage(ctx context.Context) (disk virtxml.DiskImage, err error) {
	disk = virtxml.ImageOf(v.VolumeFile)
	if v.Backing != nil && !isRaw(v.Format) {
		disk.Chain, err = chainToDeclare(ctx, v.handle.Host(), func() (*poolVolume, error) { return v, nil })
	}
	return disk, err
}

// chainToDeclare is ChainToDeclare for the volume that top returns. It calls top only on a host that has AppArmor.
func chainToDeclare(ctx context.Context, h *host.Host, top func() (*poolVolume, error)) ([]virtxml.VolumeFile, error) {
	caps, err := h.Capabilities(ctx)
	if err != nil || !slices.ContainsFunc(caps.Host.SecModel, func(m libvirtxml.CapsHostSecModel) bool { return m.Name == "apparmor" }) {
		return nil, err
	}
	var chain []virtxml.VolumeFile
	hidden := false
	volume, err := top()
	for volume != nil && err == nil && volume.Backing != nil && strings.HasPrefix(volume.Backing.Path, "/") && len(chain) < maxChain {
		hidden = hidden || !strings.HasPrefix(volume.Path, string(spec.ImagesDirectory)+"/")
		below := *volume.Backing
		chain = append(chain, below)
		if isRaw(below.Format) {
			break // Whatever header it seems to have is a guest's data.
		}
		volume, err = describeSource(ctx, h, below.Path)
	}
	if !hidden {
		return nil, err
	}
	return chain, err
}
