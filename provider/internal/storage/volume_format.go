package storage

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// This file settles the format of a volume that has no note.

// statedFormats carries the formats in this stack's state, by key, to the resources that use those volumes. A state from
// before there were notes has its format, but the engine shows it to the provider only in Diff, which may not connect.
type statedFormats struct{ sync.Map }

// settleFormat gives a volume the format that its state or a domain's definition has for it, or else the one that libvirt
// has guessed. It leaves the format empty if that guess would let the volume's bytes name another file of the host.
func (v *poolVolume) settleFormat(ctx context.Context) error {
	if v.Format != "" {
		return nil
	}
	format, err := v.declaredFormat(ctx)
	if err == nil && format == "" {
		format, err = v.harmlessGuess(ctx)
	}
	if format != "" {
		v.applyNote(volumeNote{Format: format})
	}
	return err
}

// declaredFormat returns the format that this stack's state or a domain's definition has for the volume, or none.
func (v *poolVolume) declaredFormat(ctx context.Context) (spec.VolumeFormat, error) {
	h := v.handle.Host()
	if stated, ok := host.Local[statedFormats](h).Load(v.handle.Key); ok && stated.(volumeNote).describes(v.probed) {
		return stated.(volumeNote).Format, nil
	}
	if isRaw(v.probed.Format) {
		return "", nil
	}
	index, err := usage.RecentDomains(ctx, h)
	if err != nil {
		return "", err
	}
	return formatInUse(index.Of(v.keys()...), v.probed.Format), nil
}

// formatInUse returns the format that definitions declare for a file, or none. Raw wins, since a guest may then have
// written the header that libvirt has probed.
func formatInUse(uses []usage.Use, probed spec.VolumeFormat) (format spec.VolumeFormat) {
	for _, use := range uses {
		switch {
		case use.Disk == nil:
		case use.Disk.Format == string(spec.FormatRaw):
			return spec.FormatRaw
		case use.Disk.Format == string(probed):
			format = probed
		}
	}
	return format
}

// harmlessGuess returns the format that libvirt has guessed, unless the volume would then depend on another file.
func (v *poolVolume) harmlessGuess(ctx context.Context) (spec.VolumeFormat, error) {
	const headerBytes = 64 << 10
	switch format := v.probed.Format; {
	case v.probed.Backing != nil, format == "vmdk": // libvirt does not show the files that a VMDK names.
		return "", nil
	case format != spec.FormatQCOW2:
		return format, nil
	}
	// Nor does it show a qcow2's external data file.
	head, err := v.handle.ReadAt(ctx, 0, headerBytes)
	if _, refusal := image.Identify(head); err != nil || refusal != nil {
		return "", err
	}
	return spec.FormatQCOW2, nil
}

// unknownFormat is the refusal of a volume whose format is still empty. fix says how a program can declare it.
func (v *poolVolume) unknownFormat(fix string) error {
	return fmt.Errorf("volume %q looks like a %s image that names another file (%s), but nothing records its format, and a "+
		"guest can write such a header to read the host's files; if it is one, %s", v.Name, v.probed.Format,
		cmp.Or(v.probed.BackingPath(), "for its data"), fix)
}
