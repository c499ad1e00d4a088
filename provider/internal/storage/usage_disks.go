package storage

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// This file finds the domains that use a volume.

// VolumeKeys lists each name that a definition can have for a volume. The path of a Ceph image is CEPH-POOL/IMAGE,
// which must not be taken for a volume in libvirt's pool of that name.
func VolumeKeys(volume host.Volume, volumePath string) []usage.Key {
	source := path.Clean(volumePath)
	if !path.IsAbs(source) {
		source = spec.RBDPrefix + volumePath
	}
	return []usage.Key{usage.FileKey(source), usage.FileKey(volume.Pool + "/" + volume.Name)}
}

func (v *poolVolume) keys() []usage.Key { return VolumeKeys(v.handle, v.Path) }

// RunningUsers lists the running domains that depend on the volume at volumePath.
func RunningUsers(ctx context.Context, volume host.Volume, volumePath string) (users []host.Domain, _ error) {
	index, err := usage.RunningDomains(ctx, volume.Host())
	if err != nil {
		return nil, err
	}
	for _, use := range index.Of(VolumeKeys(volume, volumePath)...) {
		users = append(users, use.Domain)
	}
	return users, nil
}

// uses lists where definitions name the volume, also through a link to its directory. The answer is never older than
// the call.
func (v *poolVolume) uses(ctx context.Context) ([]usage.Use, error) {
	survey, err := usage.SurveyDomains(ctx, v.handle.Host())
	if err != nil {
		return nil, fmt.Errorf("find the domains that use volume %q: %w", v.Name, err)
	}
	return v.usesIn(ctx, survey)
}

func (v *poolVolume) usesIn(ctx context.Context, survey *usage.Survey) ([]usage.Use, error) {
	index := survey.Mentioning(v.handle.Name, path.Base(v.Path))
	index.WarnOfUnread(ctx, fmt.Sprintf("volume %q", v.Name))
	linked, err := v.linkedUsesIn(ctx, index, anyUse)
	return append(index.Of(v.keys()...), linked...), err
}

// linkedUsesIn lists those of the wanted uses that may name the volume through a link to its directory.
func (v *poolVolume) linkedUsesIn(ctx context.Context, index *usage.Index, wanted func(usage.Use) bool) (uses []usage.Use, _ error) {
	for _, key := range index.Keys(usage.File) {
		if !v.mayBeLinkedAs(key.Name) {
			continue
		}
		linked, err := v.usesThroughLink(ctx, key.Name, slices.DeleteFunc(index.Of(key), func(use usage.Use) bool { return !wanted(use) }))
		if err != nil {
			return nil, err
		}
		uses = append(uses, linked...)
	}
	return uses, nil
}

// runningUsersOfPool names the running domains that have a volume of the pool open.
func runningUsersOfPool(ctx context.Context, pool host.Pool) ([]string, error) {
	volumes, err := pool.Volumes(ctx)
	if err != nil || len(volumes) == 0 {
		return nil, err
	}
	index, err := usage.RunningDomains(ctx, pool.Host())
	if err != nil {
		return nil, fmt.Errorf("find the domains that use pool %q: %w", pool.Name, err)
	}
	users, err := concurrent.Map(volumes, host.SurveyWidth, func(volume host.Volume) (users []string, _ error) {
		volumePath, err := volume.Path(ctx)
		if host.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, use := range index.Of(VolumeKeys(volume, volumePath)...) {
			users = append(users, use.Domain.Name)
		}
		return users, nil
	})
	return slices.Concat(users...), err
}

// snapshotsNeeding names, as DOMAIN/NAME, the snapshots whose definition has the volume.
func (v *poolVolume) snapshotsNeeding(ctx context.Context) ([]string, error) {
	domains, err := v.handle.Host().Domains(ctx, host.DomainsWithSnapshot)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, domain := range domains {
		definitions, err := domain.SnapshotDefinitions(ctx)
		if err != nil && !host.IsRefusal(err) { // The domain may have just been deleted.
			return nil, err
		}
		for name, def := range definitions {
			var index usage.Index
			doc, err := def.Marshal()
			if err == nil && index.Add(domain, host.ViewSaved, doc) == nil && len(index.Of(v.keys()...)) > 0 {
				names = append(names, domain.Name+"/"+name)
			}
		}
	}
	return names, nil
}

// warnOfDisksByPoolName warns of the domains that find a disk through a pool that is about to be deleted.
func warnOfDisksByPoolName(ctx context.Context, pool host.Pool) error {
	index, err := usage.Domains(ctx, pool.Host())
	if err != nil {
		return fmt.Errorf("find the domains that use pool %q: %w", pool.Name, err)
	}
	var users []string
	for _, key := range index.Keys(usage.File) {
		if strings.HasPrefix(key.Name, pool.Name+"/") {
			for _, use := range index.Of(key) {
				users = append(users, use.String())
			}
		}
	}
	if len(users) > 0 {
		infer.GetLogger(ctx).Warningf("%s cannot start until there is a pool named %q again", lifecycle.ShortList(users), pool.Name)
	}
	return nil
}
