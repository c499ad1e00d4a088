package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// CheckNetworkExtra finds what is wrong with a fragment without a host.
func CheckNetworkExtra(args spec.NetworkArgs, unknown field.Paths) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		if len(unknown) > 0 {
			_, err := withExtra(&libvirtxml.Network{}, args.ExtraXML)
			return err
		}
		def, err := networkOfInputs(args)
		if err == nil {
			_, err = mergeNetworkExtra(def, args)
		}
		return err
	})
}

func networkOfInputs(args spec.NetworkArgs) (*libvirtxml.Network, error) {
	args.ExtraXML = ""
	return NewNetwork(args, "")
}

// unmergeNetworkExtra returns a copy of def, without the old fragment if that has changed.
func unmergeNetworkExtra(def *libvirtxml.Network, old, next spec.NetworkArgs) (*libvirtxml.Network, error) {
	if old.ExtraXML == "" || change.Same(old.ExtraXML, next.ExtraXML) {
		return cloneNetwork(def)
	}
	base, err := networkOfInputs(old)
	if err != nil {
		return nil, err
	}
	out, err := withoutExtra(def, base, old.ExtraXML, next.ExtraXML)
	return out, extraError(err)
}

func mergeNetworkExtra(def *libvirtxml.Network, args spec.NetworkArgs) (*libvirtxml.Network, error) {
	merged, err := withExtra(def, args.ExtraXML)
	if err != nil || args.ExtraXML == "" {
		return merged, err
	}
	args.ExtraXML = ""
	read := func(network libvirtxml.Network) spec.NetworkArgs {
		bridge := orZero(network.Bridge)
		bridge.Name, network.Bridge = cmp.Or(bridge.Name, "libvirt's choice"), &bridge
		found, _ := ReadNetwork(&network, args) // It fails only without a bridge.
		return found
	}
	return merged, fightWith(change.Between(read(*def), read(*merged), nil).Inputs())
}
