package spec

import (
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// SnapshotArgs are the inputs of a Snapshot.
type SnapshotArgs struct {
	// The ID or the name of the domain.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`
	// The snapshot's name within the domain. Defaults to the resource's name with a random suffix. Another name takes a
	// new snapshot, and deletes this one.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// A note for people.
	Description string `pulumi:"description,optional" effect:"live"`
	// Any text, such as a date. A new value takes the domain back to the snapshot, and discards what it has written since.
	// Giving it at creation, or removing it, does nothing. It is refused if the domain's `restartPolicy` is `never`.
	Revert string `pulumi:"revert,optional" effect:"restart,none"`
}

// Validate checks that a domain is given, and that libvirt accepts the name and the description.
func (s SnapshotArgs) Validate(r field.Report) {
	refuseNonXMLText(r, s)
	refuseCarriageReturn(r, "description", s.Description)
	requireDomain(r, s.DomainID)
	if strings.HasPrefix(string(s.Name), ".") {
		r.Failf("name", "libvirt allows no snapshot's name to start with a dot; choose another")
	}
}
