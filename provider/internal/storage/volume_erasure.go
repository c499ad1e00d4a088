package storage

import (
	"context"
	"fmt"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// plannedErasures holds the replacements that Diff has answered in this run. It only adds refusals and warnings.
type plannedErasures struct {
	ids sync.Map
	// early holds, by URN, the volumeEdit of each that is for an unknown input. Before the engine deletes something that
	// a volume refers to, it asks with the stored inputs, and shows the program's only afterwards, as a new resource's.
	early sync.Map
}

// diffOfVolume answers the engine, and notes a replacement.
func diffOfVolume(
	ctx context.Context, hosts *fleet.Fleet, req infer.DiffRequest[spec.VolumeArgs, VolumeState],
) (infer.DiffResponse, error) {
	edit := newVolumeEdit(hosts.Defaults, req.State, req.Inputs, req.Unknown)
	diff, err := edit.diff(req.Autonamed)
	if err != nil {
		return diff, err
	}
	replacing := edit.plan().Only(change.Replace)
	if len(replacing) == 0 {
		return diff, planMove(ctx, edit.plan(), req.State.Path, req.State.Stored)
	}
	planned := host.Local[plannedErasures](fleet.Current(ctx).Host)
	planned.ids.Store(req.ID, true)
	planned.ids.Store(req.State.Path, true)
	if replacing.Has(req.Unknown...) {
		host.Local[plannedErasures](hosts.Default().Host).early.Store(infer.GetOrigin(ctx).URN, edit)
	}
	return diff, nil
}

// checkEarlyErasure judges by the program's inputs a replacement that the stored ones allowed, so that a preview fails
// for an edit that takes the consent back.
func checkEarlyErasure(ctx context.Context, hosts *fleet.Fleet, req infer.CheckRequest[spec.VolumeArgs, VolumeState]) []field.Failure {
	early, _ := host.Local[plannedErasures](hosts.Default().Host).early.Load(infer.GetOrigin(ctx).URN)
	edit, found := early.(volumeEdit)
	if !found || req.Unknown.Covers("allowReplace") || newVolumeEdit(hosts.Defaults, edit.old, req.Inputs, req.Unknown).allowReplace {
		return nil
	}
	return []field.Failure{{Property: "allowReplace", Reason: fmt.Sprintf(
		"replacing the %s of volume %q erases its data, and Pulumi goes by the allowReplace that was last deployed; undo that "+
			"change, and take allowReplace back in an update of its own", edit.unknown[0], edit.old.Name)}}
}

// WillBeErased reports whether this run has planned, so far, to replace the volume with this ID or path.
func WillBeErased(h *host.Host, id string) bool {
	_, planned := host.Local[plannedErasures](h).ids.Load(id)
	return planned
}
