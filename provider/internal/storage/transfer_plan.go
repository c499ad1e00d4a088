package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file decides how each volume of a move gets to the other host, before anything is copied.

// Carrier plans and carries out a Transfer.
type Carrier struct {
	From, To *fleet.Host
	Transfer *Transfer
	// Record stores the Transfer as it is now.
	Record func(context.Context) error
	// Bandwidth is the most bytes a second that pass through this process, or zero.
	Bandwidth uint64

	sharedPools map[[2]string]bool
	holder      *host.Domain
}

// parcelPlan is what only the process that makes the move knows of a parcel.
type parcelPlan struct {
	source *poolVolume
	need   Need
	// pool, backend and permissions are those of a copy. path is the file's on the destination.
	pool        host.Pool
	backend     virtxml.Backend
	permissions *spec.VolumePermissions
	path        string
	// base is the destination's file to lay a copy over. Without one an overlay arrives whole.
	base *virtxml.VolumeFile
	// chainBytes is how much the volume and all that lies under it hold.
	chainBytes uint64
}

// Need is how a domain that moves uses a file.
type Need struct {
	// Source is the file, as virtxml.SourceKey spells it.
	Source   string
	Domain   host.UUID
	Writable bool
	// Mirror is the target of the running VM's disk, if QEMU is to send it, and Format what that opens it as.
	Mirror, Format string
	// Discards says that this disk has discard.
	Discards bool
	// TakeAlong lets a volume go with the domain although its own resource has not asked for that yet.
	TakeAlong bool
}

// ErrNoVolume says that a file is in no running pool.
var ErrNoVolume = errors.New("it is in no running pool")

// Add plans the way of a file that a domain needs.
func (c *Carrier) Add(ctx context.Context, need Need) error {
	volume, err := describeSource(ctx, c.From.Host, need.Source)
	if volume == nil {
		return cmp.Or(err, ErrNoVolume)
	}
	_, err = c.add(ctx, volume, need)
	return err
}

// Expects reports whether a file is a volume that is due to move to the destination.
func (c *Carrier) Expects(ctx context.Context, source string) (bool, error) {
	volume, err := describeSource(ctx, c.From.Host, source)
	if volume == nil {
		return false, err
	}
	leaving, err := volume.departure(ctx)
	return leaving != nil && leaving.To.Identity.MayBe(c.Transfer.To.Identity), err
}

func (c *Carrier) add(ctx context.Context, volume *poolVolume, need Need) (*parcel, error) {
	if i := slices.IndexFunc(c.Transfer.Parcels, func(p *parcel) bool { return p.From.Key == volume.handle.Key }); i >= 0 {
		return c.Transfer.Parcels[i], nil
	}
	p, err := newParcel(ctx, volume, need)
	if err != nil {
		return nil, err
	}
	leaving, err := volume.departure(ctx)
	switch {
	case err != nil:
	case leaving == nil:
		err = c.placeUnasked(ctx, p)
	case leaving.To.Identity.MayBe(c.Transfer.To.Identity):
		err = c.placeIn(ctx, p, leaving.PoolID, leaving.Permissions)
	default:
		err = fmt.Errorf("volume %q is to move to %s; give it and the domain the same host", volume.Name, leaving.To)
	}
	if err != nil {
		return nil, err
	}
	if err := c.checkCopy(ctx, p); err != nil {
		return nil, err
	}
	if err := c.placeBase(ctx, p, leaving); err != nil {
		return nil, err
	}
	c.Transfer.Parcels = append(c.Transfer.Parcels, p)
	return p, nil
}

func newParcel(ctx context.Context, volume *poolVolume, need Need) (*parcel, error) {
	if err := volume.settleFormat(ctx); err != nil {
		return nil, err
	}
	if volume.Format == "" {
		return nil, volume.unknownFormat("set format on its Volume")
	}
	at, err := placeOf(ctx, volume.handle)
	if err != nil {
		return nil, err
	}
	p := &parcel{ID: volume.id(), From: at, parcelPlan: parcelPlan{source: volume, need: need, chainBytes: volume.Allocation}}
	p.Note = noteOf(volume.probed, volume.Format, change.Stored{PoolID: at.PoolID})
	if volume.isNoted() {
		p.Note = *volume.note
	}
	for _, key := range volume.keys() {
		p.Sources = append(p.Sources, key.Name)
	}
	return p, nil
}

func placeOf(ctx context.Context, volume host.Volume) (place, error) {
	pool, err := volume.Host().Pool(ctx, volume.Pool)
	return place{Key: volume.Key, PoolID: pool.ID(), PoolName: pool.Name}, err
}

// use has the parcel go on with a volume that the destination has already.
func (p *parcel) use(ctx context.Context, twin *poolVolume, how way) (err error) {
	p.Way, p.path, p.Backing = how, twin.Path, twin.BackingPath()
	p.To, err = placeOf(ctx, twin.handle)
	return err
}

// placeUnasked plans a volume whose resource has not asked for the move: the destination has it, or it is taken along.
func (c *Carrier) placeUnasked(ctx context.Context, p *parcel) error {
	twin, how, err := c.findTwin(ctx, p.source, !p.need.Writable, "")
	if err != nil {
		return err
	}
	if twin != nil {
		return p.use(ctx, twin, how)
	}
	planned := plannedHostOf(c.From.Host, p.source.Path)
	if !p.need.TakeAlong || planned.stays {
		return fmt.Errorf("volume %q stays on %s, and %s does not have it; give its resource the same host as the domain, import it "+
			"as a Volume if it has none, or detach it in an update of its own", p.source.Name, c.From, c.To)
	}
	pools := []string{planned.pool, p.From.PoolName}
	for _, other := range c.Transfer.Parcels {
		pools = append(pools, other.To.PoolID)
	}
	for _, name := range slices.DeleteFunc(pools, func(name string) bool { return name == "" }) {
		pool, err := c.To.Pool(ctx, name)
		if err == nil {
			return c.placeIn(ctx, p, pool.ID(), planned.permissions)
		}
		if !host.IsNotFound(err) {
			return err
		}
	}
	return c.placeIn(ctx, p, defaultPool, planned.permissions)
}

// placeIn plans a volume that moves into one of the destination's pools.
func (c *Carrier) placeIn(ctx context.Context, p *parcel, poolNameOrUUID string, permissions *spec.VolumePermissions) (err error) {
	if p.pool, p.backend, err = poolForNewVolume(ctx, c.To.Host, poolNameOrUUID); err != nil {
		return err
	}
	p.Owned, p.Way, p.permissions, p.path = true, byCopy, permissions, p.backend.Path(p.source.Name)
	p.To = place{Key: p.path, PoolID: p.pool.ID(), PoolName: p.pool.Name}
	if handle, err := p.pool.Volume(ctx, string(p.source.Name)); err == nil {
		if err := c.placeOnNamesake(ctx, p, handle); err != nil {
			return err
		}
	} else if !host.IsNotFound(err) {
		return err
	}
	if p.To.Key != p.ID {
		if err := checkKeyIsNoID(ctx, c.To.Host, p.To.Key); err != nil {
			return err
		}
	}
	switch other, err := VolumeByID(ctx, c.To.Host, p.ID); {
	case err != nil:
		return host.IgnoreNotFound(err)
	case other.Key != p.To.Key:
		return fmt.Errorf("a volume keeps its ID, and on %s that of %q is taken by one in pool %q; delete or rename that one",
			c.To, p.source.Name, other.Pool)
	default:
		return nil
	}
}

// placeOnNamesake accepts a volume that has the name already if it is the same storage, or what an earlier move has left.
func (c *Carrier) placeOnNamesake(ctx context.Context, p *parcel, handle host.Volume) error {
	namesake, err := describeVolume(ctx, handle)
	if err != nil {
		return err
	}
	leftBehind := namesake.isNoted() && namesake.note.Released && namesake.note.Token == p.Note.Token
	how, err := c.compare(ctx, p.source, namesake, leftBehind)
	switch {
	case err != nil:
		return err
	case how == "":
		return fmt.Errorf("pool %q on %s has another volume named %q; delete or rename that one, or choose another pool",
			p.pool.Name, c.To, p.source.Name)
	case namesake.isNoted() && !slices.Contains([]string{"", p.Note.Token}, namesake.note.Token):
		return fmt.Errorf("on %s, volume %q is on record as another's; if that is wrong, run %s there",
			c.To, p.source.Name, forgetNoteHint(handle.Key))
	default:
		return p.use(ctx, namesake, how)
	}
}

// checkCopy refuses a copy that the destination cannot hold, that would lose something, or that others on the source write to.
func (c *Carrier) checkCopy(ctx context.Context, p *parcel) error {
	if p.Way != byCopy {
		p.need.Mirror = ""
		return nil
	}
	err := checkFitsPool(p.source, p.backend.Type)
	if err == nil {
		err = c.checkSoleWriter(ctx, p)
	}
	if err == nil && p.need.Mirror != "" {
		err = checkMirrorable(ctx, p.source, p.need.Format, "VM", `set migration.mode to "cold"`)
	}
	if err != nil {
		return fmt.Errorf("move volume %q: %w", p.source.Name, err)
	}
	return nil
}

func (c *Carrier) checkSoleWriter(ctx context.Context, p *parcel) error {
	users, err := p.source.users(ctx)
	if err != nil {
		return err
	}
	conflicts := func(use usage.Use) bool {
		return use.Domain.UUID != p.need.Domain && (p.need.Writable || use.Writes())
	}
	if !p.need.Writable {
		users.overlays.users = nil
	}
	if names := users.names(conflicts); len(names) > 0 {
		return fmt.Errorf("it is also in use by %s, which would be left with old data; take it out there first", lifecycle.ShortList(names))
	}
	return nil
}

// placeBase finds the file that an overlay is to lie over on the destination, if there is one that is proved to be the same.
func (c *Carrier) placeBase(ctx context.Context, p *parcel, leaving *departure) error {
	if p.source.Backing == nil || p.Way == byTwin {
		return nil
	}
	chain, err := chainUnder(ctx, p.source)
	if err != nil {
		return err
	}
	for _, below := range chain {
		p.chainBytes, c.Transfer.Bases = p.chainBytes+below.Allocation, append(c.Transfer.Bases, below.handle.Key)
	}
	if len(chain) > 0 {
		named := p.Backing
		if p.Way == byCopy && leaving != nil {
			named = leaving.Base
		}
		if p.base, err = c.baseOnDestination(ctx, chain[0], named, p.need.Domain); err != nil {
			return err
		}
	}
	if p.Way == bySharing && (p.base == nil || path.Clean(p.base.Path) != path.Clean(p.Backing)) {
		return fmt.Errorf("both hosts have volume %q, but nothing proves that %s is the same file under it on %s; put that base in "+
			"a pool on both", p.source.Name, p.Backing, c.To)
	}
	return nil
}

func (c *Carrier) baseOnDestination(ctx context.Context, base *poolVolume, named string, user host.UUID) (*virtxml.VolumeFile, error) {
	moves, err := c.Expects(ctx, base.Path)
	if err != nil {
		return nil, err
	}
	if moves {
		below, err := c.add(ctx, base, Need{Domain: user})
		if err != nil {
			return nil, err
		}
		return &virtxml.VolumeFile{Path: below.path, Format: base.Format}, nil
	}
	twin, _, err := c.findTwin(ctx, base, true, named)
	if twin == nil {
		return nil, err
	}
	return &virtxml.VolumeFile{Path: twin.Path, Format: base.Format}, nil
}

// chainUnder lists the volumes under one, from the top down, as far as they are in running pools.
func chainUnder(ctx context.Context, top *poolVolume) (chain []*poolVolume, _ error) {
	for top.Backing != nil && len(chain) < maxChain {
		below, err := describeSource(ctx, top.handle.Host(), path.Clean(top.Backing.Path))
		if below == nil {
			return chain, err
		}
		if below.Format == "" {
			below.applyNote(volumeNote{Format: top.Backing.Format})
		}
		chain, top = append(chain, below), below
	}
	return chain, nil
}
