package storage

import (
	"context"
	"errors"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func backendOf(ctx context.Context, pool host.Pool) (virtxml.Backend, error) {
	definition, err := pool.Live(ctx)
	return virtxml.BackendOf(definition), err
}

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
	// id is that of a volume which is moving, and so may come back to that key.
	id string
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
	if errors.Is(err, host.ErrVolumeExists) {
		return nil, lifecycle.WithReplaceHint(lifecycle.NameTaken(r.resourceType, name, r.pool.Name+"/"+name))
	}
	if err != nil {
		return nil, r.explainUncreated(err)
	}
	work.made = true
	if handle.Key != work.Key {
		work.Key = handle.Key
		if err := creation.RecordIntent(ctx, work); err != nil {
			return nil, err
		}
	}
	noted := work.note()
	if err := volumeNotes.Put(ctx, handle.Host(), handle.Key, noted); err != nil {
		return nil, err
	}
	volume, err := probeWithNote(ctx, handle, noted)
	if err == nil {
		err = volume.forgetSuccessor(ctx)
	}
	if err != nil || r.fill == nil {
		return volume, err
	}
	if err := r.fill(volume); err != nil {
		return nil, err
	}
	return probeWithNote(ctx, handle, noted)
}

func probeWithNote(ctx context.Context, handle host.Volume, noted volumeNote) (*poolVolume, error) {
	volume, err := probeVolume(ctx, handle)
	if err == nil {
		volume.note = &noted
		volume.follow(noted)
	}
	return volume, err
}

// create records the work and has libvirt make the volume. It checks the name first, so that the journal never lists a
// volume which was there before.
func (r volumeRequest) create(
	ctx context.Context, creation intents, work *volumeWork, definition *libvirtxml.StorageVolume,
) (handle host.Volume, err error) {
	if err := r.pool.CheckVolumeName(ctx, work.Name); err != nil {
		return handle, err
	}
	if work.Key != r.id {
		if err := checkKeyIsNoID(ctx, r.pool.Host(), work.Key); err != nil {
			return handle, err
		}
	}
	stale, _, err := volumeNotes.Get(ctx, r.pool.Host(), work.Key)
	if err != nil {
		return handle, err
	}
	work.StaleToken = stale.Token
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
