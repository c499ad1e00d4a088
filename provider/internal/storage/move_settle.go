package storage

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file ends a move: it finishes one whose copy has taken over, and undoes any other. Every step is safe to repeat.

// moveWork is a move in the journal, so that whatever the stack does next ends it first. The volume's note has the rest.
type moveWork struct {
	ID string `json:"id"`
	// cutOff is set in the process whose last call got no answer, and so may yet be carried out.
	cutOff bool
}

func (*moveWork) Kind() string { return "move" }

// CreatedID is the volume's, so that its own Update and Delete erase the entry. They go by the volume's note.
func (w *moveWork) CreatedID() string { return w.ID }

// Undo finishes the move if the copy has taken over, and otherwise deletes the copy.
func (w *moveWork) Undo(ctx context.Context, h *host.Host) error {
	noted, _, err := moveNotes.Get(ctx, h, w.ID)
	if !noted.unfinished() {
		return err
	}
	if noted.Copy != nil {
		if w.cutOff && noted.Switching {
			return nil // Only the next run can be sure which file the domain has.
		}
		if err := noted.settleCopy(ctx, h, w.ID); err != nil {
			return err
		}
	}
	switch {
	case noted.Left != nil:
		return noted.clearOldPlace(ctx, h, w.ID)
	case w.cutOff:
		return nil // The note stays, so that the next run looks for the copy again.
	default:
		noted.Copy, noted.Switching = nil, false
		return saveMoveNote(ctx, h, w.ID, noted)
	}
}

// settled returns the volume where it is once an interrupted move of it is finished or undone.
func (s storedVolume) settled(ctx context.Context, h *host.Host) (storedVolume, error) {
	now, err := s.located(ctx, h)
	if err != nil || !now.Moving {
		return now, err
	}
	if err := (&moveWork{ID: s.id}).Undo(ctx, h); err != nil {
		return now, err
	}
	return now.located(ctx, h)
}

// copyFacts is what is known of the old file and the copy after an interrupted move.
type copyFacts struct {
	switching             bool
	oldExists, copyExists bool
	// oldInUse and copyInUse say that a domain has the file as a disk, or under one.
	oldInUse, copyInUse bool
}

// verdict is which file of an interrupted move has the newest data.
type verdict int

const (
	keepOld verdict = iota
	keepCopy
	keepBoth // Nothing shows which is newer.
)

func (f copyFacts) verdict() verdict {
	switch {
	case !f.switching || !f.copyExists:
		return keepOld
	case f.copyInUse || !f.oldExists:
		return keepCopy
	case f.oldInUse:
		return keepOld
	default:
		return keepBoth
	}
}

// settleCopy ends the copying, and then switches over to the copy or deletes it.
func (n *moveNote) settleCopy(ctx context.Context, h *host.Host, id string) error {
	if err := StopHelper(ctx, h, n.Copy.Token); err != nil {
		return err
	}
	old, copied, uses, err := n.bothFiles(ctx, h)
	if err != nil {
		return err
	}
	_, unlock, err := lockUsers(ctx, uses)
	if err != nil {
		return err
	}
	defer unlock()
	facts := copyFacts{switching: n.Switching, oldExists: old != nil, copyExists: copied != nil}
	file := n.Copy.Key
	if copied != nil {
		file = copied.Path
	}
	if err := endMirrors(ctx, uses, file); err != nil {
		return err
	}
	if copied != nil {
		index, err := usage.Domains(ctx, h)
		if err != nil {
			return err
		}
		facts.oldInUse, facts.copyInUse = isOpenedByDisk(index, old), isOpenedByDisk(index, copied)
	}
	switch facts.verdict() {
	case keepCopy:
		return n.switchOver(ctx, h, id)
	case keepBoth:
		return fmt.Errorf("an interrupted move has left both %s and %s, and no domain shows which is newer; delete the older one with "+
			"`virsh vol-delete`, and update again", old.Path, copied.Path)
	}
	return n.Copy.Undo(ctx, h)
}

// bothFiles finds the old file and the copy, either of which may be nil, and the uses of both.
func (n *moveNote) bothFiles(ctx context.Context, h *host.Host) (old, copied *poolVolume, uses []usage.Use, err error) {
	if old, err = n.volumeAt(n.At).find(ctx, h); err != nil {
		return nil, nil, nil, err
	}
	if copied, err = n.Copy.find(ctx, h); err != nil {
		return nil, nil, nil, err
	}
	if copied != nil && n.Copy.authorshipOf(copied.probed, copied.note) != proven {
		copied = nil
	}
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return nil, nil, nil, err
	}
	for _, volume := range []*poolVolume{old, copied} {
		if volume != nil {
			uses = append(uses, index.Of(volume.keys()...)...)
		}
	}
	return old, copied, uses, nil
}

// isOpenedByDisk reports whether a definition gives a disk the file itself, and does not only declare it. volume may be nil.
func isOpenedByDisk(index *usage.Index, volume *poolVolume) bool {
	return volume != nil && slices.ContainsFunc(index.Of(volume.keys()...), func(use usage.Use) bool {
		return use.Disk != nil && (use.Disk.Top == "" || use.Disk.Format != "")
	})
}

// endMirrors aborts each block copy into a file. One that is switching over cannot be aborted, and ends by itself.
func endMirrors(ctx context.Context, uses []usage.Use, file string) error {
	for _, use := range uses {
		if !use.Live() {
			continue
		}
		_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
			What: "the copy to " + file + " to end", Pending: []string{"copying"}, Target: []string{"ended"},
			Gone: host.IsNotFound, Transient: host.IsRefusal, Status: infer.GetLogger(ctx).InfoStatus,
			Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
				live, err := use.Domain.Live(ctx)
				if disk := mirrorIn(live, file); disk != nil {
					return waiter.Observation[struct{}]{State: "copying"}, use.Domain.AbortBlockJob(ctx, disk.Target.Dev)
				}
				return waiter.Observation[struct{}]{State: "ended"}, err
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// relocation describes the step from one place of a volume to the next.
func relocation(ctx context.Context, from place, to *poolVolume) (moved virtxml.Relocation, err error) {
	// A logical volume's key is not its path, so the path is looked up while the old volume is there.
	moved = virtxml.Relocation{From: []string{path.Clean(from.Key), from.PoolName + "/" + to.handle.Name}}
	if old, err := to.handle.Host().ListedVolume(ctx, from.Key); err == nil {
		file, err := old.Path(ctx)
		if err != nil {
			return moved, err
		}
		moved.From = append(moved.From, path.Clean(file))
	} else if !host.IsRefusal(err) {
		return moved, err
	}
	moved.To, err = to.diskImage(ctx)
	return moved, err
}

// switchOver gives every domain the copy in place of the old file, and then notes the copy as the volume.
func (n *moveNote) switchOver(ctx context.Context, h *host.Host, id string) error {
	handle, err := h.PoolVolume(ctx, n.Copy.PoolID, n.Copy.Name)
	if err != nil {
		return err
	}
	copied, err := probeWithNote(ctx, handle, n.Volume)
	if err != nil {
		return err
	}
	moved, err := relocation(ctx, n.At, copied)
	if err != nil {
		return err
	}
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return err
	}
	keys := copied.keys()
	for _, source := range moved.From {
		keys = append(keys, usage.FileKey(source))
	}
	done := map[string]bool{virtxml.HelperUUID(n.Copy.Token) + fmt.Sprint(host.ViewLive): true}
	for _, use := range index.Of(keys...) {
		if at := use.Domain.ID() + fmt.Sprint(use.View); !done[at] {
			done[at] = true
			if err := relocate(ctx, use, moved); err != nil {
				return err
			}
		}
	}
	n.Volume.PoolID, n.Volume.ID = n.Copy.PoolID, id
	*n = moveNote{At: place{Key: handle.Key, PoolID: n.Copy.PoolID, PoolName: n.CopyPool}, Volume: n.Volume, Left: new(n.At)}
	return saveMoveNote(ctx, h, id, *n)
}

// relocate rewrites the definition that has a use. Of a running domain only the metadata is left to change.
func relocate(ctx context.Context, use usage.Use, moved virtxml.Relocation) error {
	if use.View == host.ViewSaved {
		before, err := use.Domain.SavedXML(ctx)
		if err != nil {
			return err
		}
		after, err := moved.Apply(string(before))
		if err != nil || after == string(before) {
			return err
		}
		return use.Domain.Redefine(ctx, virtxml.DomainXML(after))
	}
	if !use.Live() {
		return nil
	}
	before, err := use.Domain.PublicXML(ctx, host.ViewLive)
	if err != nil {
		return err
	}
	after, err := moved.Apply(before)
	if err != nil || after == before {
		return err
	}
	return use.Domain.SetLiveMetadataOf(ctx, virtxml.DomainXML(after))
}

// clearOldPlace gives the volume its own note in the new place, points snapshots at that, and deletes the old file.
func (n *moveNote) clearOldPlace(ctx context.Context, h *host.Host, id string) error {
	handle, err := h.Volume(ctx, n.At.Key)
	if err != nil {
		return fmt.Errorf("find the moved volume, without which its old file %s stays: %w", n.Left.Key, err)
	}
	volume, err := probeWithNote(ctx, handle, n.Volume)
	if err != nil {
		return err
	}
	if err := volume.writeNote(ctx, n.Volume); err != nil {
		return err
	}
	forgetBacking(h, handle.Pool, handle.Name)
	moved, err := relocation(ctx, *n.Left, volume)
	if err != nil {
		return err
	}
	if err := relocateSnapshots(ctx, h, moved); err != nil {
		return err
	}
	left := n.volumeAt(*n.Left)
	left.copyPath = path.Clean(volume.Path)
	if err := deleteOldFile(ctx, h, left); err != nil {
		return err
	}
	n.Left = nil
	return saveMoveNote(ctx, h, id, *n)
}

func relocateSnapshots(ctx context.Context, h *host.Host, moved virtxml.Relocation) error {
	domains, err := h.Domains(ctx, host.DomainsWithSnapshot)
	if err != nil {
		return err
	}
	for _, domain := range domains {
		if err := domain.EditSnapshots(ctx, moved.Apply); host.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// deleteOldFile deletes the file that a volume has left, unless something has come to use it.
func deleteOldFile(ctx context.Context, h *host.Host, left storedVolume) error {
	old, users, err := findForDeletion(ctx, h, left, (*poolVolume).everyUser)
	if old == nil {
		return err
	}
	if names := users.names(anyUse); len(names) > 0 {
		return fmt.Errorf("the volume has moved, but its old file %s stays, because %s uses it; take it out there, and update again",
			old.Path, names[0])
	}
	return old.delete(ctx)
}
