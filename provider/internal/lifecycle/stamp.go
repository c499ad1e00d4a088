package lifecycle

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"

// Stamp is part of every state. Serve maintains it, and a resource's own methods need not.
type Stamp struct {
	// Host is the hypervisor that the object was last seen on.
	Host *fleet.Identity `pulumi:"__host,optional"`
	// On is the name of that host, for a resource that follows a domain and so has no host input.
	On string `pulumi:"__hostName,optional"`
	// Claim is the token with which this state took the object over from an earlier one, if it did.
	Claim string `pulumi:"__claim,optional"`
	// OwnerNote is set if the object may have an owner note, which then goes with it.
	OwnerNote bool `pulumi:"__ownerNote,optional"`
}

func (s *Stamp) stamp() *Stamp { return s }

// HasStamp is a pointer to a state that embeds Stamp.
type HasStamp[O any] interface {
	*O
	stamp() *Stamp
}
