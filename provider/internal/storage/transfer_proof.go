package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file proves that a volume on the destination is the source's own storage, or has the same bytes. A name or a path only
// says where to look: two hosts often have other files under the same one.

// findTwin returns a volume of the destination that can stand for one of the source, and why, or nil. It tries first the ID or
// the path in named, which may be empty. A copy with the same bytes will do only if readOnly is set.
func (c *Carrier) findTwin(ctx context.Context, volume *poolVolume, readOnly bool, named string) (*poolVolume, way, error) {
	byID := func(id string) func() (host.Volume, error) {
		return func() (host.Volume, error) { return VolumeByID(ctx, c.To.Host, id) }
	}
	lookups := []func() (host.Volume, error){
		byID(volume.id()), byID(volume.handle.Key),
		func() (host.Volume, error) { return c.To.PoolVolume(ctx, volume.handle.Pool, volume.handle.Name) },
	}
	if named != "" {
		lookups = slices.Insert(lookups, 0, byID(named))
	}
	tried := map[string]bool{}
	for _, lookUp := range lookups {
		handle, err := lookUp()
		if host.IsRefusal(err) || (err == nil && tried[handle.Key]) {
			continue
		}
		var twin *poolVolume
		if err == nil {
			twin, err = describeVolume(ctx, handle)
		}
		if err != nil {
			return nil, "", err
		}
		tried[handle.Key] = true
		if how, err := c.compare(ctx, volume, twin, readOnly); err != nil || how != "" {
			return twin, how, err
		}
	}
	return nil, "", nil
}

// compare says what a volume of the destination is to one of the source, or nothing if it is another.
func (c *Carrier) compare(ctx context.Context, volume, other *poolVolume, byContent bool) (way, error) {
	if other.Name == volume.Name {
		if same, err := c.sharesPool(ctx, volume.handle, other.handle); err != nil || same {
			return bySharing, err
		}
	}
	if !byContent {
		return "", nil
	}
	if same, err := sameContent(ctx, volume, other); err != nil || !same {
		return "", err
	}
	return byTwin, nil
}

// marker is an empty volume with a random name.
type marker struct {
	PoolID string `json:"pool"`
	Name   string `json:"name"`
}

// remove deletes the marker if it is there. m may be nil.
func (m *marker) remove(ctx context.Context, h *host.Host) error {
	if m == nil {
		return nil
	}
	volume, err := h.PoolVolume(ctx, m.PoolID, m.Name)
	if err == nil {
		err = volume.Delete(ctx)
	}
	return host.IgnoreNotFound(err)
}

// sharesPool reports whether two volumes' pools are the same storage, which they are if a marker in one shows in the other.
// No volume can be made on an iSCSI target, whose keys come from the target itself.
func (c *Carrier) sharesPool(ctx context.Context, here, there host.Volume) (bool, error) {
	pools := [2]string{here.Pool, there.Pool}
	if same, known := c.sharedPools[pools]; known {
		return same, nil
	}
	pool, backend, err := poolAndBackend(ctx, c.From.Host, here.Pool)
	if err != nil {
		return false, err
	}
	if backend.Type.HasFixedVolumes() {
		return here.Key == there.Key && strings.HasPrefix(string(backend.Type), string(spec.PoolISCSI)), nil
	}
	same, err := c.showsMarker(ctx, pool, backend, there.Pool)
	if err != nil {
		return false, fmt.Errorf("find out whether %s shares pool %q: %w", c.To, pool.Name, err)
	}
	if c.sharedPools == nil {
		c.sharedPools = map[[2]string]bool{}
	}
	c.sharedPools[pools] = same
	return same, nil
}

func (c *Carrier) showsMarker(ctx context.Context, pool host.Pool, backend virtxml.Backend, otherPool string) (bool, error) {
	const markerBytes = 1 << 20
	made := &marker{PoolID: pool.ID(), Name: "pulumi-marker-" + lifecycle.NewToken()}
	file, err := backend.Fit(virtxml.VolumeFile{Name: spec.Name(made.Name), Format: spec.FormatRaw, Capacity: markerBytes}, virtxml.Blank)
	if err != nil {
		return false, err
	}
	c.Transfer.Marker = made
	if err := c.Record(ctx); err != nil {
		return false, err
	}
	if _, err := pool.CreateVolume(ctx, virtxml.Volume(file), nil); err != nil {
		return false, err
	}
	other, err := c.To.Pool(ctx, otherPool)
	if err != nil {
		return false, err
	}
	_, err = other.Volume(ctx, made.Name)
	seen := err == nil
	if host.IgnoreNotFound(err) != nil {
		return false, err
	}
	if err := made.remove(ctx, c.From.Host); err != nil || !seen {
		return false, err
	}
	return true, other.Rescan(ctx)
}

// sameContent reports whether two volumes, and all that lies under them, have the same bytes. One that a guest writes to will
// not keep them.
func sameContent(ctx context.Context, volume, other *poolVolume) (bool, error) {
	if other.Format == "" {
		other.applyNote(volumeNote{Format: volume.Format})
	}
	if volume.Length != other.Length || (volume.Backing == nil) != (other.Backing == nil) {
		return false, nil
	}
	uses, err := other.uses(ctx)
	if err != nil || slices.ContainsFunc(uses, usage.Use.Writes) {
		return false, err
	}
	infer.GetLogger(ctx).InfoStatus(fmt.Sprintf("comparing %s on the two hosts", volume.Name))
	sums, err := concurrent.Map([]*poolVolume{volume, other}, 2, func(v *poolVolume) (string, error) { return v.digest(ctx) })
	if err != nil || sums[0] != sums[1] || volume.Backing == nil {
		return err == nil && sums[0] == sums[1], err
	}
	bases, err := concurrent.Map([]*poolVolume{volume, other}, 2, func(v *poolVolume) ([]*poolVolume, error) { return chainUnder(ctx, v) })
	if err != nil || len(bases[0]) == 0 || len(bases[1]) == 0 {
		return false, err
	}
	return sameContent(ctx, bases[0][0], bases[1][0])
}

// digests holds the SHA-256 of the volumes that this run has read, so that a drain reads a base once for all its overlays.
type digests struct {
	concurrent.PerKey[digestKey, concurrent.Once[string]]
}

// digestKey has the time of a file's last change, so that one which changes during the run is read again.
type digestKey struct {
	key     string
	changed host.VolumeTimes
}

func (v *poolVolume) digest(ctx context.Context) (string, error) {
	times, err := v.handle.Times(ctx)
	if err != nil {
		return "", err
	}
	known := host.Local[digests](v.handle.Host()).Get(digestKey{key: v.handle.Key, changed: times})
	return known.Get(ctx, "the digest of "+v.Path, func(ctx context.Context) (string, error) {
		sum := sha256.New()
		if err := v.handle.Download(ctx, sum); err != nil {
			return "", err
		}
		return string(sum.Sum(nil)), nil
	})
}
