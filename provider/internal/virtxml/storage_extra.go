package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// PoolWithExtra describes a new pool with its fragment.
func PoolWithExtra(args spec.PoolArgs) (*libvirtxml.StoragePool, error) {
	def, err := mergePoolExtra(args)
	return def, extraError(err)
}

// CheckPoolExtra returns what is wrong with a pool's extraXml, as far as that can be told without a host.
func CheckPoolExtra(args spec.PoolArgs) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		_, err := mergePoolExtra(args)
		return err
	})
}

func mergePoolExtra(args spec.PoolArgs) (*libvirtxml.StoragePool, error) {
	def := Pool(args)
	merged, err := extraxml.Merge(def, args.ExtraXML)
	if err != nil {
		return nil, err
	}
	return merged, conflictError(change.Between(PoolArgs(def, true), PoolArgs(merged, true), nil).Inputs())
}

// VolumeWithExtra describes a new volume with its fragment.
func VolumeWithExtra(file VolumeFile) (*libvirtxml.StorageVolume, error) {
	def, err := mergeVolumeExtra(file)
	return def, extraError(err)
}

// CheckVolumeExtra returns what is wrong with a volume's extraXml, as far as that can be told without a host.
func CheckVolumeExtra(args spec.VolumeArgs) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		_, err := mergeVolumeExtra(VolumeFile{Format: cmp.Or(args.Format, spec.FormatQCOW2), Permissions: args.Permissions, Extra: args.ExtraXML})
		return err
	})
}

func mergeVolumeExtra(file VolumeFile) (*libvirtxml.StorageVolume, error) {
	def := Volume(file)
	want, err := extraxml.Parse(def, file.Extra)
	if err != nil {
		return nil, err
	}
	var conflicts []string
	for _, decided := range []struct{ path, input string }{
		{path: "capacity", input: "size"},
		{path: "target/format", input: "format"},
		{path: "target/path", input: "name"},
		{path: "backingStore", input: "backingVolumeId"},
	} {
		if want.FindElement(decided.path) != nil {
			conflicts = append(conflicts, decided.input)
		}
	}
	if def.Target.Permissions != nil && want.FindElement("target/permissions") != nil {
		conflicts = append(conflicts, "permissions")
	}
	if err := conflictError(conflicts); err != nil {
		return nil, err
	}
	return extraxml.Merge(def, file.Extra)
}
