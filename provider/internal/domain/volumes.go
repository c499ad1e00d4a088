package domain

import (
	"context"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file tells package storage what becomes of a domain's volumes.

// Release deletes the seeds that the domain had, if their resources are gone and they were kept only for its sake.
// It also sends on the volumes that waited for it to move to another host.
func (Domain) Release(ctx context.Context, earlier DomainState) error {
	keys := []string{earlier.CloudInit, earlier.Ignition}
	for _, disk := range earlier.Disks {
		if !disk.Writable() {
			keys = append(keys, disk.Source())
		}
	}
	for _, key := range keys {
		if key == "" {
			continue
		}
		if err := storage.DeleteReleasedSeed(ctx, fleet.Current(ctx).Host, key); err != nil {
			return err
		}
	}
	ids := []string{earlier.CloudInit, earlier.Ignition}
	for _, disk := range earlier.Disks {
		ids = append(ids, disk.VolumeID)
	}
	for _, id := range ids {
		if err := storage.SendIfWaiting(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// placements says where the newest data of each declared disk is, in the saved definition or only in the running VM.
func (v *vm) placements() ([]virtxml.Placement, error) {
	if v.instance == nil {
		return v.savedDefinition().Placements(), nil
	}
	latest, err := virtxml.CloneDomain(v.saved)
	if err != nil {
		return nil, err
	}
	saved := virtxml.Definition{XML: latest, Record: v.record}
	saved.FollowInstance(v.instanceDefinition())
	placements := saved.Placements()
	for _, live := range v.instanceDefinition().Placements() {
		if !slices.ContainsFunc(placements, func(p virtxml.Placement) bool { return p.Declared == live.Declared }) {
			placements = append(placements, live)
		}
	}
	return placements, nil
}

// notePlacements records where the newest data of some disks is, so that the old file is not attached again after they
// have left the domain, by whoever's hand. It returns those that another file has displaced.
func (v *vm) notePlacements(ctx context.Context, wanted func(virtxml.Placement) bool) (displaced []virtxml.Placement, _ error) {
	placements, err := v.placements()
	if err != nil {
		return nil, err
	}
	for _, placed := range placements {
		if !wanted(placed) {
			continue
		}
		if err := storage.NotePlacement(ctx, v.Host(), placed); err != nil {
			return nil, err
		}
		if placed.Current != placed.Declared {
			displaced = append(displaced, placed)
		}
	}
	return displaced, nil
}

func everyDisk(virtxml.Placement) bool { return true }

// noteLeaving is notePlacements for the disks that are about to leave, and warns of each file that is left behind.
func (v *vm) noteLeaving(ctx context.Context, leaves func(virtxml.Placement) bool) error {
	displaced, err := v.notePlacements(ctx, leaves)
	for _, placed := range displaced {
		infer.GetLogger(ctx).Warningf("the newest data of %s is in %s, which is left in place", placed.Declared, placed.Current)
	}
	return err
}

// warnOfOverlays warns of overlays that were laid over a stopped VM's disks, which its start will spoil.
func (v *vm) warnOfOverlays(ctx context.Context) error {
	for _, placed := range v.savedDefinition().Placements() {
		if placed.Current != placed.Declared {
			continue
		}
		if err := storage.WarnOfOverlays(ctx, v.Host(), placed.Current); err != nil {
			return err
		}
	}
	return nil
}
