// Package usage answers "who uses this?" for a host's files, networks, addresses, filters and secrets. libvirt keeps no
// such index, so it takes a read of every domain, which the requests of one run share. Looking changes nothing.
package usage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Use is one place in a domain's definition that names something.
type Use struct {
	Domain host.Domain
	View   host.View
	// Where says what in the definition names it, such as "disk vda" or "kernel".
	Where string
	// Disk is set if that is a disk.
	Disk *DiskUse
	// Seed is set where a Domain resource can have a seed: as its cloudInit, its ignition or a read-only disk.
	Seed bool
}

// Live reports whether it is the running instance that has the use.
func (u Use) Live() bool { return u.View == host.ViewLive }

// Writes reports whether the use is a disk through which the guest writes to this very file.
func (u Use) Writes() bool { return u.Disk != nil && u.Disk.Writable }

// String names the user for a message.
func (u Use) String() string {
	if u.View == host.ViewManagedSave {
		return fmt.Sprintf("the managed save of domain %q (%s)", u.Domain.Name, u.Where)
	}
	return fmt.Sprintf("domain %q (%s)", u.Domain.Name, u.Where)
}

// DiskUse is how a disk depends on a file.
type DiskUse struct {
	// Target is the disk's name in the domain, such as vda.
	Target string
	// Format is what the definition declares the file to be, or empty.
	Format string
	// Writable is set if the guest writes to this very file.
	Writable bool
	// Top is the file that the guest reads and writes, if that is another: one that lies over this file, or has taken
	// its place.
	Top string
}

// Definition is one view of one domain.
type Definition struct {
	Domain host.Domain
	View   host.View
	Def    *libvirtxml.Domain
}

// Index holds what a host's domains use. Callers share it, and must not change it.
type Index struct {
	uses map[Key][]Use
	// Definitions are all that were read.
	Definitions []Definition
	// Unread names the domains that libvirt would not show. They may use anything.
	Unread []string
}

// Of lists the uses of something, under any of its keys.
func (i *Index) Of(keys ...Key) (uses []Use) {
	for _, key := range keys {
		uses = append(uses, i.uses[key]...)
	}
	return uses
}

// Keys lists the keys of one kind that something uses.
func (i *Index) Keys(kind Kind) []Key {
	return slices.DeleteFunc(slices.Collect(maps.Keys(i.uses)), func(key Key) bool { return key.Kind != kind })
}

// KeysByDomain lists what each domain uses, by its UUID.
func (i *Index) KeysByDomain() map[string][]Key {
	keys := map[string][]Key{}
	for key, uses := range i.uses {
		for _, use := range uses {
			keys[use.Domain.ID()] = append(keys[use.Domain.ID()], key)
		}
	}
	return keys
}

// WarnOfUnread warns if the index may lack a use of the object, which is given as in `volume "data"`.
func (i *Index) WarnOfUnread(ctx context.Context, object string) {
	if len(i.Unread) > 0 {
		infer.GetLogger(ctx).Warningf("the domains %s could not be read, and may use %s", lifecycle.ShortList(i.Unread), object)
	}
}

// Add indexes one definition, which is libvirt's XML.
func (i *Index) Add(domain host.Domain, view host.View, doc string) error {
	def, err := virtxml.ParseDomain(doc)
	tree := etree.NewDocument()
	if err := cmp.Or(err, tree.ReadFromString(doc)); err != nil {
		return domain.WrapError("read", err)
	}
	if i.uses == nil {
		i.uses = map[Key][]Use{}
	}
	i.Definitions = append(i.Definitions, Definition{Domain: domain, View: view, Def: def})
	add := func(key Key, use Use) {
		use.Domain, use.View = domain, view
		i.uses[key] = append(i.uses[key], use)
	}
	indexFiles(def, tree.Root(), add)
	indexObjects(tree.Root(), add)
	return nil
}

// merge adds another index to this one.
func (i *Index) merge(other *Index) {
	for key, uses := range other.uses {
		i.uses[key] = append(i.uses[key], uses...)
	}
	i.Definitions, i.Unread = append(i.Definitions, other.Definitions...), append(i.Unread, other.Unread...)
}
