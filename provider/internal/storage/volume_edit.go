package storage

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// volumeReferences are the inputs that name another resource. One is unknown only if that resource is to be replaced.
var volumeReferences = field.Paths{"pool", "backingVolumeId", "cloneOf"}

// volumeEdit is a change to an existing volume's inputs. It decides what may erase the volume's data, and is pure.
type volumeEdit struct {
	old          VolumeState
	next         spec.VolumeArgs
	unknown      field.Paths
	allowReplace bool
}

func newVolumeEdit(defaults fleet.Defaults, old VolumeState, next spec.VolumeArgs, unknown field.Paths) volumeEdit {
	return volumeEdit{old: old, next: next, unknown: unknown, allowReplace: *cmp.Or(next.AllowReplace, &defaults.AllowReplace)}
}

// plan lists the changes. Without allowReplace, an unknown value that may well turn out the same is no replacement:
// check judges it when it is known, and until then the engine must not delete the volume on its account.
func (e volumeEdit) plan() change.Plan {
	plan := change.Volume(e.old.VolumeArgs, e.next, e.old.Stored, e.unknown)
	if plan.Only(change.Move).Has("pool") && !plan.Has("host") && !spec.PoolType(e.old.PoolType).CanMoveVolumes() {
		plan.Set("pool", change.Replace, "")
	}
	for _, path := range e.unknown {
		if !volumeReferences.Covers(path) && !e.allowReplace {
			plan.Set(path, change.None, "")
		}
	}
	return plan
}

// plannedHost tells a domain that has the volume what becomes of it.
func (e volumeEdit) plannedHost() plannedHost {
	plan := e.plan()
	return plannedHost{stays: !plan.Has("host") && plan.Effect() != change.Replace, pool: e.next.Pool, permissions: e.next.Permissions}
}

// check refuses a replacement that is not allowed, a smaller size, and growth that the pool cannot do.
func (e volumeEdit) check() []field.Failure {
	replacing := e.plan().Only(change.Replace)
	switch {
	case len(replacing) > 0 && !e.allowReplace:
		return []field.Failure{{Property: replacing[0].Path, Reason: fmt.Sprintf(
			"changing %s replaces volume %q and erases its data; undo the change, keep the volume as it is with the ignoreChanges "+
				"option, or set allowReplace to accept that",
			strings.Join(replacing.Inputs(), " and "), e.old.Name)}}
	case len(replacing) > 0:
		return nil
	case e.next.Size.Bytes() > 0 && e.next.Capacity() < e.old.Capacity():
		return []field.Failure{{Property: "size", Reason: cannotShrink(e.old.Size, e.next.Size)}}
	case e.old.outgrownBy(e.next) && spec.PoolType(e.old.PoolType).NeverGrows():
		return []field.Failure{{Property: "size", Reason: cannotGrow(e.old)}}
	default:
		return nil
	}
}

// diff returns the engine's diff. A replacement deletes first when it needs the same name in the same pool.
func (e volumeEdit) diff(autonamed bool) (infer.DiffResponse, error) {
	plan := e.plan()
	replacing := plan.Only(change.Replace)
	// Before the engine deletes something that the volume refers to, it asks here, with the stored inputs and no
	// Check, and deletes the volume too if the answer is "replace".
	if replacing.Has(e.unknown...) && !e.allowReplace {
		return infer.DiffResponse{}, fmt.Errorf("replacing the %s of volume %q would erase its data; undo that change, "+
			"or first set allowReplace on the volume in an update of its own",
			strings.Join(replacing.Inputs(), " and "), e.old.Name)
	}
	// A volume that has moved keeps its name in its first pool too, as its ID.
	otherPool := (replacing.Has("pool") || plan.Only(change.Move).Has("pool")) && e.old.MovedTo == ""
	diff := lifecycle.DiffOf(plan, !autonamed && !replacing.Has("name") && !otherPool)
	diff.HasChanges = e.next.LosesMount(e.old.VolumeArgs) || e.old.Moving
	return diff, nil
}
