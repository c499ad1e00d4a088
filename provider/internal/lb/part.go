package lb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
)

// This file holds the lifecycle that the five resources of the lb module share. Each is one part of a balancer's model.

// partID is DOMAIN for a balancer, DOMAIN/NAME for a pool or a listener, and DOMAIN/POOL/NAME for a member or a monitor.
type partID struct {
	Domain string `json:"domain"`
	balancer.Key
}

var partIDForms = map[balancer.Kind]string{
	balancer.Balancer: "DOMAIN", balancer.Pool: "DOMAIN/NAME", balancer.Listener: "DOMAIN/NAME",
	balancer.Member: "DOMAIN/POOL/NAME", balancer.Monitor: "DOMAIN/POOL/NAME",
}

func parsePartID(kind balancer.Kind, id string) (partID, error) {
	segments := strings.Split(id, "/")
	if len(segments) != strings.Count(partIDForms[kind], "/")+1 || strings.Contains("/"+id+"/", "//") {
		return partID{}, fmt.Errorf("%q is not the ID of an lb %s, which has the form %s", id, kind, partIDForms[kind])
	}
	parsed := partID{Domain: segments[0], Key: balancer.Key{Kind: kind}}
	if len(segments) > 1 {
		parsed.Name = segments[len(segments)-1]
	}
	if len(segments) > 2 {
		parsed.Pool = segments[1]
	}
	return parsed, nil
}

func (id partID) String() string {
	return strings.Join(strings.FieldsFunc(id.Domain+"/"+id.Pool+"/"+id.Name, func(r rune) bool { return r == '/' }), "/")
}

func (id partID) describe() string {
	if id.Kind == balancer.Balancer {
		return "the balancer"
	}
	return fmt.Sprintf("%s %q", strings.ToLower(string(id.Kind)), id.Name)
}

func (id partID) poolID(pool string) string { return id.Domain + "/" + pool }

// checkReference refuses at preview an input that cannot be the ID of such a resource.
func checkReference(input string, kind balancer.Kind, id string) []field.Failure {
	if _, err := parsePartID(kind, id); err != nil && field.Known(id) {
		return []field.Failure{{Property: input, Reason: fmt.Sprintf("%v; give that resource's id", err)}}
	}
	return nil
}

// diffOfPart turns a plan into a diff. A replacement deletes first when it needs the same name, or when only one such
// part can exist.
func diffOfPart(plan change.Plan, autonamed, exclusive bool) infer.DiffResponse {
	return lifecycle.DiffOf(plan, exclusive || (!autonamed && !plan.Has("name")))
}

// createPart adds a part under a parent, whose ID is in the named input.
func createPart(
	ctx context.Context, creation *lifecycle.Creation, input, parent string, part balancer.Part,
) (*balancerGuest, partID, error) {
	guest, err := balancerGuestOf(ctx, creation.Host(), lifecycle.ParentOf(parent))
	if host.IsNotFound(err) {
		err = fmt.Errorf("%s: there is no domain %q; give a resource's id", input, lifecycle.ParentOf(parent))
	}
	if err != nil {
		return nil, partID{}, err
	}
	id := partID{Domain: guest.ID(), Key: part.Key}
	part.Token = rand.Text()[:8]
	if err := creation.RecordIntent(ctx, &partWork{ID: id, Token: part.Token}); err != nil {
		return nil, id, err
	}
	return guest, id, guest.queue.submit(ctx, statusPendingCreate, id.describe(), func(model balancer.Model) (balancer.Model, error) {
		if present, taken := model.Find(part.Key); taken && present.Token != part.Token {
			return model, fmt.Errorf("domain %q already has %s; choose another, or adopt it with "+
				"`pulumi import libvirt-native:lb:%s RESOURCE_NAME %s`", guest.Name, id.describe(), id.Kind, id)
		}
		return model.Put(part)
	})
}

// WorkKinds lists what this package's creations write to the journal.
func WorkKinds() lifecycle.Registry { return lifecycle.Registry{&partWork{}} }

// partWork is a part that is being added. Its token tells it from another part of the same name.
type partWork struct {
	ID    partID `json:"id"`
	Token string `json:"token"`
}

func (*partWork) Kind() string { return "balancerPart" }

func (w *partWork) CreatedID() string { return w.ID.String() }

func (w *partWork) Undo(ctx context.Context, h *host.Host) error {
	_, err := removePart(ctx, h, w.ID, w.made)
	return err
}

// foundPart is a part that exists, with its ID spelled as it is stored.
type foundPart struct {
	balancer.Part
	id    partID
	guest *balancerGuest
	model balancer.Model
}

// findPart looks a part up by its ID. It returns nil for a part, or a domain, that is gone.
func findPart(ctx context.Context, h *host.Host, kind balancer.Kind, id string) (*foundPart, error) {
	parsed, err := parsePartID(kind, id)
	if err != nil {
		return nil, err
	}
	found := &foundPart{id: parsed}
	if found.guest, err = balancerGuestOf(ctx, h, parsed.Domain); err == nil {
		found.id.Domain = found.guest.ID()
		found.model, err = found.guest.model(ctx)
	}
	if host.IsNotFound(err) {
		return nil, nil
	}
	var exists bool
	if found.Part, exists = found.model.Find(parsed.Key); !exists {
		return nil, err
	}
	return found, err
}

// updatePart puts a part in the place of its namesake. It reloads even if the model stays the same, which puts back
// what was lost in the guest.
func updatePart(ctx context.Context, h *host.Host, id string, part balancer.Part) (*balancerGuest, error) {
	gone := fmt.Errorf("the %s no longer exists; run `pulumi up --refresh` to create it again", part.Kind)
	guest, err := balancerGuestOf(ctx, h, lifecycle.ParentOf(id))
	if host.IsNotFound(err) {
		err = gone
	}
	if err != nil {
		return nil, err
	}
	what := partID{Key: part.Key}.describe()
	return guest, guest.queue.submit(ctx, statusPendingUpdate, what, func(model balancer.Model) (balancer.Model, error) {
		present, exists := model.Find(part.Key)
		if !exists {
			return model, gone
		}
		part.Token = present.Token
		return model.Put(part)
	})
}

// deletePart removes a part. It returns the guest that applied the removal, or nil if the domain is gone or its guest
// could not apply it.
func deletePart(ctx context.Context, h *host.Host, kind balancer.Kind, id string) (*balancerGuest, error) {
	parsed, err := parsePartID(kind, id)
	if err != nil {
		return nil, err
	}
	return removePart(ctx, h, parsed, func(balancer.Part) bool { return true })
}

func removePart(ctx context.Context, h *host.Host, id partID, ours func(balancer.Part) bool) (*balancerGuest, error) {
	guest, err := balancerGuestOf(ctx, h, id.Domain)
	if err == nil {
		err = guest.queue.submit(ctx, statusPendingDelete, id.describe(), removal(id.Key, ours))
	}
	if errors.Is(err, errNotAppliedInGuest) {
		infer.GetLogger(ctx).Warningf("%v", err)
		return nil, nil
	}
	if host.IsNotFound(err) {
		return nil, nil
	}
	return guest, err
}

// removal is the change that takes a part out of a model, if it is there and ours accepts it.
func removal(key balancer.Key, ours func(balancer.Part) bool) modelChange {
	return func(model balancer.Model) (balancer.Model, error) {
		if part, exists := model.Find(key); !exists || !ours(part) {
			return model, errNothingToDo
		}
		return model.Remove(key)
	}
}

// made reports whether a part is the one that the work added.
func (w *partWork) made(part balancer.Part) bool { return part.Token == w.Token }
