package storage

import (
	"context"
	"errors"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// volumeRequest is a volume to make: as a copy of original unless that is nil, and then filled unless fill is nil.
type volumeRequest struct {
	resourceType string
	pool         host.Pool
	backend      virtxml.Backend
	file         virtxml.VolumeFile
	original     *host.Volume
	fill         func(*poolVolume) error
	// filledLater says that the caller fills the volume, which is of no use until then.
	filledLater bool
	// id is set for the copy of a volume that is moving. The copy may have that ID as its key, which no other volume may.
	id string
	// free is set if the caller has already called checkName.
	free *freeName
}

// freeName is the result of checkName.
type freeName struct {
	// staleToken is that of a note which an earlier volume of the name has left.
	staleToken string
}

// checkName refuses a name that a volume has, or that is a moved volume's ID.
func (r volumeRequest) checkName(ctx context.Context) (*freeName, error) {
	h, name, key := r.pool.Host(), string(r.file.Name), r.backend.Key(r.file.Name)
	var stale volumeNote
	err := concurrent.All(
		func() error { return r.explainNameTaken(r.pool.CheckVolumeName(ctx, name)) },
		func() error {
			if key == r.id {
				return nil
			}
			return checkKeyIsNoID(ctx, h, key)
		},
		func() (err error) { stale, _, err = volumeNotes.Get(ctx, h, key); return err },
	)
	return &freeName{staleToken: stale.Token}, err
}

func (r volumeRequest) explainNameTaken(err error) error {
	name := string(r.file.Name)
	if errors.Is(err, host.ErrVolumeExists) {
		return lifecycle.WithReplaceHint(lifecycle.NameTaken(r.resourceType, name, r.pool.Name+"/"+name))
	}
	return err
}

// intents is where a request records its volume before libvirt makes it, as a lifecycle.Creation does in the journal.
type intents interface {
	RecordIntent(context.Context, lifecycle.Work) error
	CancelIntent()
}

func (r volumeRequest) content() virtxml.Content {
	switch {
	case r.original != nil:
		return virtxml.Cloned
	case r.fill != nil:
		return virtxml.Uploaded
	default:
		return virtxml.Blank
	}
}

// make records the volume in the journal, creates it, writes its note and fills it.
func (r volumeRequest) make(ctx context.Context, creation intents) (*poolVolume, error) {
	file, err := r.backend.Fit(r.file, r.content())
	if err != nil {
		return nil, err
	}
	definition, err := virtxml.VolumeWithExtra(file)
	if err != nil {
		return nil, err
	}
	name := string(file.Name)
	work := &volumeWork{
		PoolID: r.pool.ID(), Name: name, Key: r.backend.Key(file.Name), Token: lifecycle.NewToken(), Format: file.Format,
		Capacity: file.Capacity, Filled: r.fill != nil || r.filledLater, Backing: file.BackingPath(),
	}
	handle, err := r.create(ctx, creation, work, definition)
	if err != nil {
		return nil, r.explainUncreated(r.explainNameTaken(err))
	}
	work.made = true
	markAsMade(handle)
	if handle.Key != work.Key {
		work.Key = handle.Key
		if err := creation.RecordIntent(ctx, work); err != nil {
			return nil, err
		}
	}
	noted := work.note()
	volume, err := noteNewVolume(ctx, handle, noted)
	if err != nil || r.fill == nil {
		return volume, err
	}
	if err := r.fill(volume); err != nil {
		return nil, err
	}
	return probeWithNote(ctx, handle, noted)
}

// noteNewVolume writes the note of a volume that has just been made, erases those of an earlier one, and reads it.
func noteNewVolume(ctx context.Context, handle host.Volume, noted volumeNote) (volume *poolVolume, _ error) {
	err := concurrent.All(
		func() error { return volumeNotes.Put(ctx, handle.Host(), handle.Key, noted) },
		func() (err error) { volume, err = probeWithNote(ctx, handle, noted); return err },
		func() error {
			volumePath, err := storedVolume{key: handle.Key}.path(ctx, handle.Host())
			if err != nil {
				return err
			}
			return forgetSuccessor(ctx, handle, volumePath)
		},
	)
	if err != nil {
		return nil, err
	}
	return volume, nil
}

func probeWithNote(ctx context.Context, handle host.Volume, noted volumeNote) (*poolVolume, error) {
	volume, err := probeVolume(ctx, handle)
	if err == nil {
		volume.note = &noted
		volume.applyNote(noted)
	}
	return volume, err
}

// create records the work and has libvirt make the volume. It checks the name first, so that the journal never lists a
// volume which was there before.
func (r volumeRequest) create(
	ctx context.Context, creation intents, work *volumeWork, definition *libvirtxml.StorageVolume,
) (handle host.Volume, err error) {
	if r.free == nil {
		if r.free, err = r.checkName(ctx); err != nil {
			return handle, err
		}
	}
	work.StaleToken = r.free.staleToken
	if err := creation.RecordIntent(ctx, work); err != nil {
		return handle, err
	}
	stop := r.noteWhileCopying(ctx, work)
	handle, err = r.pool.CreateVolume(ctx, definition, r.original)
	noted := stop()
	forgetBacking(r.pool.Host(), r.pool.Name, work.Name)
	if host.IsRefusal(err) || errors.Is(err, host.ErrVolumeExists) {
		creation.CancelIntent()
		if noted {
			err = errors.Join(err, eraseNote(ctx, r.pool.Host(), work.Key, work.Token))
		}
	}
	return handle, err
}
