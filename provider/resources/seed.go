package resources

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file holds what CloudInitDisk and IgnitionDisk share: a small volume that its inputs can always rebuild.

// seedReplacements recognizes a seed that the engine deletes before it creates the replacement. The engine insists on
// that order under verbatim autonaming, and when the content depends on a resource that is itself deleted first.
// Refusing because the domain still holds the seed would block every such update, and the inputs can rebuild a seed.
type seedReplacements struct {
	planned sync.Map // the IDs of the seeds that this run replaces
	created sync.Map // the URNs of the seeds that this run has made
}

func (r *seedReplacements) deletesFirst(urn, id string) bool {
	_, planned := r.planned.Load(id)
	_, created := r.created.Load(urn)
	return planned && !created
}

func diffOfSeed(ctx context.Context, id string, plan change.Plan) infer.DiffResponse {
	if plan.Effect() == change.Replace {
		configOf(ctx).seeds.planned.Store(id, true)
	}
	return diffOf(plan, false)
}

type seedFile struct {
	resourceType, pool string
	name               spec.Name
	format             spec.VolumeFormat
	content            []byte
}

func storeSeed(ctx context.Context, urn string, seed seedFile) (*poolVolume, change.Stored, error) {
	pool, err := poolForNewVolume(ctx, seed.pool)
	if err != nil {
		return nil, change.Stored{}, err
	}
	backend, err := backendOf(ctx, pool)
	if err != nil {
		return nil, change.Stored{}, err
	}
	// A device is longer than what was written to it, and only an ISO says where it ends.
	if !backend.Type.HoldsFiles() && seed.format != spec.FormatISO {
		return nil, change.Stored{}, fmt.Errorf("pool: the %s must be a file, and the %s pool %q holds none; use a dir pool",
			seed.resourceType, backend.Type, pool.Name)
	}
	file := virtxml.VolumeFile{Name: seed.name, Format: seed.format, Capacity: uint64(len(seed.content))}
	upload := func(handle libvirt.StorageVol) error {
		return hostOf(ctx).UploadVolume(ctx, handle, bytes.NewReader(seed.content))
	}
	volume, err := volumeOrder{seed.resourceType, pool, backend, file, nil, upload}.make(ctx)
	if err == nil {
		configOf(ctx).seeds.created.Store(urn, true)
	}
	return volume, storedIn(pool), err
}

func deleteSeed(ctx context.Context, urn, id string, stored change.Stored) error {
	replacementFollows := configOf(ctx).seeds.deletesFirst(urn, id)
	return deleteUnusedVolume(ctx, id, stored, func(use host.DiskUse) bool { return !use.Live && !replacementFollows })
}
