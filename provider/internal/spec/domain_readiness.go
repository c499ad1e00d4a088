package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// DomainWaitFor says when a started VM counts as ready, besides each interface's `waitForLease`.
type DomainWaitFor struct {
	// Wait until the QEMU guest agent answers.
	Agent bool `pulumi:"agent,optional"`
	// Wait until cloud-init has finished in this boot, and fail with its error if it failed. The guest needs the QEMU
	// guest agent, which cloud-init itself may install, and the agent must be allowed to read files.
	CloudInit bool `pulumi:"cloudInit,optional"`
	// The kind of address that `waitForLease` waits for, and that `ipAddress` prefers. Defaults to `ipv4`, or to
	// `ipv6` on a network that has no IPv4.
	AddressFamily AddressFamily `pulumi:"addressFamily,optional"`
	// How long to wait. Defaults to what `customTimeouts` leaves, else `10m`.
	Timeout Duration `pulumi:"timeout,optional"`
}

// AddressFamily is a kind of IP address to wait for.
type AddressFamily string

// The address families.
const (
	FamilyIPv4 AddressFamily = "ipv4"
	FamilyIPv6 AddressFamily = "ipv6"
	FamilyBoth AddressFamily = "both"
	FamilyAny  AddressFamily = "any"
)

// Values lists the values that an AddressFamily can have.
func (AddressFamily) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Ipv4", Value: string(FamilyIPv4), Description: "An IPv4 address."},
		{Name: "Ipv6", Value: string(FamilyIPv6), Description: "An IPv6 address."},
		{Name: "Both", Value: string(FamilyBoth), Description: "One address of each family."},
		{Name: "Any", Value: string(FamilyAny), Description: "Whichever address comes first."},
	}
}
