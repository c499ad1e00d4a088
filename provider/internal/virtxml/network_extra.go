package virtxml

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// CheckNetworkExtra returns what is wrong with a network's extraXml, as far as that can be told without a host.
func CheckNetworkExtra(args spec.NetworkArgs, unknown field.Paths) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		if err := checkUnescaped(args.ExtraXML); err != nil {
			return err
		}
		if len(unknown) > 0 {
			_, err := extraxml.Merge(&libvirtxml.Network{}, args.ExtraXML)
			return err
		}
		def, err := networkOfInputs(args)
		if err == nil {
			_, err = mergeNetworkExtra(def, args)
		}
		return err
	})
}

// unescapedAttributes are the free text of a network that libvirt writes into its XML without escaping it.
var unescapedAttributes = [][2]string{
	{"portgroup", "name"}, {"domain", "name"}, {"host", "name"}, {"host", "id"}, {"parameters", "profileid"},
}

// checkUnescaped refuses a fragment after which neither libvirt nor the provider could read the definition.
func checkUnescaped(extra spec.ExtraXML) error {
	fragment := etree.NewDocument()
	_ = fragment.ReadFromString("<network>" + string(extra) + "</network>") // The merge reports what is malformed.
	for _, metadata := range fragment.FindElements("//metadata") {
		metadata.Parent().RemoveChild(metadata)
	}
	for _, at := range unescapedAttributes {
		for _, element := range fragment.FindElements("//" + at[0]) {
			if strings.ContainsAny(element.SelectAttrValue(at[1], ""), spec.UnescapedCharacters) {
				return fmt.Errorf("has &, < or ' in the %s of a <%s>, and libvirt could not read its own XML back; leave them out", at[1], at[0])
			}
		}
	}
	return nil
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
	out, err := extraxml.Unmerge(def, base, old.ExtraXML, next.ExtraXML)
	return out, extraError(err)
}

func mergeNetworkExtra(def *libvirtxml.Network, args spec.NetworkArgs) (*libvirtxml.Network, error) {
	merged, err := extraxml.Merge(def, args.ExtraXML)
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
	return merged, conflictError(change.Between(read(*def), read(*merged), nil).Inputs())
}
