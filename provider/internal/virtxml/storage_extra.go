package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// PoolWithExtra describes a new pool with its fragment.
func PoolWithExtra(args spec.PoolArgs) (*libvirtxml.StoragePool, error) {
	def, err := mergePoolExtra(args)
	return def, extraError(err)
}

// CheckPoolExtra finds what is wrong with a fragment without a host.
func CheckPoolExtra(args spec.PoolArgs) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		_, err := mergePoolExtra(args)
		return err
	})
}

func mergePoolExtra(args spec.PoolArgs) (*libvirtxml.StoragePool, error) {
	def := Pool(args)
	merged, err := withExtra(def, args.ExtraXML)
	if err != nil {
		return nil, err
	}
	return merged, fightWith(change.Between(PoolArgs(def, true), PoolArgs(merged, true), nil).Inputs())
}

// VolumeWithExtra describes a new volume with its fragment.
func VolumeWithExtra(file VolumeFile) (*libvirtxml.StorageVolume, error) {
	def, err := mergeVolumeExtra(file)
	return def, extraError(err)
}

// CheckVolumeExtra finds what is wrong with a fragment without a host.
func CheckVolumeExtra(args spec.VolumeArgs) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		_, err := mergeVolumeExtra(VolumeFile{Format: cmp.Or(args.Format, spec.FormatQCOW2), Extra: args.ExtraXML})
		return err
	})
}

func mergeVolumeExtra(file VolumeFile) (*libvirtxml.StorageVolume, error) {
	def := Volume(file)
	_, want, err := trees(def, file.Extra)
	if err != nil {
		return nil, err
	}
	var fought []string
	for _, decided := range []struct{ path, input string }{
		{"capacity", "size"}, {"target/format", "format"}, {"target/path", "name"}, {"backingStore", "backingVolumeId"},
	} {
		if want.FindElement(decided.path) != nil {
			fought = append(fought, decided.input)
		}
	}
	if err := fightWith(fought); err != nil {
		return nil, err
	}
	return withExtra(def, file.Extra)
}
