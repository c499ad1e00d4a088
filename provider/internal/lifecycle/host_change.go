package lifecycle

import (
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
)

// This file holds the host check's decisions and errors. It is pure.

// addressChange is what can be told without a connection about the way to a resource's hypervisor.
type addressChange int

const (
	sameAddress addressChange = iota
	// editedAddress means that the program has given the resource another URI.
	editedAddress
	// otherAddress means that the URI differs, though the program may not: it comes from the environment, which varies
	// from user to user, or the stamp is too old to say.
	otherAddress
)

func (s *Stamp) compareAddress(configured fleet.Identity) addressChange {
	switch {
	case s.Host == nil || s.Host.SharesAddress(configured):
		return sameAddress
	case s.Host.Address != "" && (s.Host.FromConfig || configured.FromConfig):
		return editedAddress
	default:
		return otherAddress
	}
}

// differsFrom reports whether anything suggests that here is another hypervisor than the stamped one.
func (s *Stamp) differsFrom(here fleet.Identity) bool {
	return s.Host != nil && s.Host.MatchingFields(here) < fleet.IdentityFieldCount
}

// judgeAbsence decides whether an object that the daemon at uri does not have was deleted, or is on another hypervisor.
// It returns an error for the latter, and a warning where it counts the object as deleted without being sure.
func (s *Stamp) judgeAbsence(here fleet.Identity, uri string) (warning string, _ error) {
	switch {
	case !s.differsFrom(here):
		return "", nil
	case s.Host.MatchingFields(here) == fleet.IdentityFieldCount-1:
		return fmt.Sprintf("the resource is not at %s, so it counts as deleted; the URI, the host's name or its UUID has "+
			"changed since it was last seen on %s, so if this is another hypervisor, it is still there", uri, s.Host.Hostname), nil
	default:
		return "", fmt.Errorf("the resource is not at %s, which seems to be another hypervisor (%s) than the one that it was "+
			"last seen on (%s); point the provider's uri at that one, or if it is gone for good, run `pulumi state delete`",
			uri, describeHost(here), describeHost(*s.Host))
	}
}

func describeHost(i fleet.Identity) string { return fmt.Sprintf("%s, UUID %s", i.Hostname, i.UUID) }

func onAnotherHypervisor(was, here fleet.Identity, uri string) error {
	return fmt.Errorf("%s seems to be another hypervisor (%s) than the one that the resource is on (%s), and changing a provider "+
		"or its uri moves nothing; change it back. To move a VM, give each hypervisor a name of its own in the provider's "+
		"hosts, and change the host of the VM and its volumes. If the resource is there already, set the provider's movedFrom "+
		"to %q; if its host is gone for good, run `pulumi state delete`", uri, describeHost(here), describeHost(was), was.UUID)
}

func wouldSplitStack(was, here fleet.Identity, uri string) error {
	return fmt.Errorf("%s seems to be another hypervisor (%s) than the one that the provider's other resources are on (%s), so "+
		"nothing is created there; change the uri back, and add the second host to the provider's hosts. If the provider has no "+
		"resource left on the first, set its movedFrom to %q", uri, describeHost(here), describeHost(was), was.UUID)
}
