package storage

import (
	"context"
	"slices"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file lets the volumes of one run that have the same source share one download and one upload. It only saves
// work: a volume that finds nothing to copy uploads its source.

// sourceKey is all that decides what a source puts in a volume.
type sourceKey struct {
	location spec.ImageLocation
	checksum spec.Checksum
	unpacks  bool
}

// sharedUploads lists the volumes on a host that hold nothing but their source, or soon will.
type sharedUploads struct {
	mu     sync.Mutex
	offers []*uploadOffer
}

// uploadOffer is one such volume.
type uploadOffer struct {
	uploads *sharedUploads
	key     sourceKey
	// borrowers are waiting for the volume or copying it. They are added only while the offer is listed.
	borrowers sync.WaitGroup

	// settled is closed when the fields below are set. If the upload failed, there is no volume.
	settled              chan struct{}
	volume               *poolVolume
	times                host.VolumeTimes
	imageBytes, capacity uint64
}

// borrow returns an offer that may suit the inputs, which the caller gives back with borrowers.Done. If there is none, it
// lists one for the caller to fill, and own is set.
func (u *sharedUploads) borrow(args spec.VolumeArgs) (_ *uploadOffer, own bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	key := sourceKey{location: args.Source, checksum: args.Checksum, unpacks: args.Unpacks()}
	for _, offer := range u.offers {
		if offer.key == key && (!offer.isSettled() || (offer.volume != nil && offer.fits(args))) {
			offer.borrowers.Add(1)
			return offer, false
		}
	}
	return u.add(key), true
}

func (u *sharedUploads) add(key sourceKey) *uploadOffer {
	offer := &uploadOffer{uploads: u, key: key, settled: make(chan struct{})}
	u.offers = append(u.offers, offer)
	return offer
}

// list adds an offer for the caller to fill.
func (u *sharedUploads) list(key sourceKey) *uploadOffer {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.add(key)
}

// withdraw takes an offer off the list, and waits for those that are copying its volume.
func (u *sharedUploads) withdraw(offer *uploadOffer) {
	u.mu.Lock()
	u.offers = slices.DeleteFunc(u.offers, func(listed *uploadOffer) bool { return listed == offer })
	u.mu.Unlock()
	offer.borrowers.Wait()
}

// stopOffering withdraws a volume that is about to be given to a guest. QEMU could not open it during a copy.
func stopOffering(volume host.Volume) {
	u := host.Local[sharedUploads](volume.Host())
	u.mu.Lock()
	offers := slices.Clone(u.offers)
	u.mu.Unlock()
	for _, offer := range offers {
		if offer.isSettled() && offer.volume != nil && offer.volume.handle.Key == volume.Key {
			u.withdraw(offer)
		}
	}
}

func (o *uploadOffer) isSettled() bool {
	select {
	case <-o.settled:
		return true
	default:
		return false
	}
}

// fill says that a volume holds the source now. An offer may be nil.
func (o *uploadOffer) fill(ctx context.Context, volume *poolVolume, imageBytes, capacity uint64) {
	if o == nil {
		return
	}
	// qemu-img, which copies an ISO, would pad it to whole sectors.
	exact := volume.Format != spec.FormatISO || capacity%sectorBytes == 0
	if times, err := volume.handle.Times(ctx); err == nil && times.Own != 0 && exact {
		o.volume, o.times, o.imageBytes, o.capacity = volume, times, imageBytes, capacity
	}
	close(o.settled)
}

// fail wakes those that wait for an offer which has not been filled. An offer may be nil.
func (o *uploadOffer) fail() {
	if o != nil && !o.isSettled() {
		close(o.settled)
	}
}

// handOver waits for the offer's borrowers, and returns a new one that later volumes wait for meanwhile.
func (o *uploadOffer) handOver() *uploadOffer {
	next := o.uploads.list(o.key)
	o.uploads.withdraw(o)
	return next
}

// fits reports whether a copy can get the size in the inputs. A volume never shrinks.
func (o *uploadOffer) fits(args spec.VolumeArgs) bool {
	return o.capacity <= max(o.imageBytes, args.Capacity())
}

// isUntouched reports whether nothing outside this process has changed the volume since it was filled.
func (o *uploadOffer) isUntouched(ctx context.Context) bool {
	times, err := o.volume.handle.Times(ctx)
	return err == nil && times == o.times
}
