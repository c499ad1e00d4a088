package storage

import (
	"context"
	"fmt"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file adds the likely cause to what libvirt says when an NFS server refuses it.

// explainUncreated explains a refused creation. libvirt gives a new file to root, which a server with root_squash forbids.
func (r volumeRequest) explainUncreated(refusal error) error {
	if r.backend.Type != spec.PoolNetFS || !host.IsRefusal(refusal) {
		return refusal
	}
	return fmt.Errorf("%w; if the export has root_squash, let nobody write to it, and set permissions to the owner `id -u nobody`, "+
		"the group of QEMU's user and the mode \"0660\"", refusal)
}

// explainUndeleted explains a refused deletion. libvirt gives a base or a seed to QEMU's user for good, and on NFS it
// deletes a file as its owner.
func (v *poolVolume) explainUndeleted(ctx context.Context, refusal error) error {
	if !host.HasCode(refusal, host.CodeSystemError) {
		return refusal
	}
	if _, backend, err := poolAndBackend(ctx, v.handle.Host(), v.handle.Pool); err != nil || backend.Type != spec.PoolNetFS {
		return refusal
	}
	return fmt.Errorf("%w; on NFS libvirt deletes a file as its owner, who is QEMU's user once a VM has used it, so let that "+
		"user write to the export: run `chown libvirt-qemu %s` on the hypervisor, or `chown qemu` on Fedora and RHEL",
		refusal, path.Dir(v.Path))
}
