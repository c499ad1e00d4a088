// Package lb holds the five resources of a load balancer, which is HAProxy in a guest. Each is one part of a model that
// the domain's metadata holds.
package lb

import (
	"cmp"
	"context"
	"errors"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/domain"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// LoadBalancer is HAProxy in a guest, configured through the QEMU guest agent. It needs no SSH and no route to the guest.
//
// It runs as a service of its own, `pulumi-lb`, and leaves the distribution's HAProxy alone. Every change is checked
// first, and reloads without dropping a connection. Import one by its domain's UUID or name.
type LoadBalancer struct{}

// LoadBalancerState is a LoadBalancer's outputs.
type LoadBalancerState struct {
	spec.LoadBalancerArgs
	lifecycle.Stamp

	// The guest's first address, at which the listeners answer.
	Address string `pulumi:"address"`
	// `ACTIVE`; or as a refresh found it, `OFFLINE` while the domain or its agent is off, or `ERROR` if the configuration or the service
	// was changed or lost in the guest. The next update mends an `ERROR`.
	Status string `pulumi:"status"`

	DomainName string `pulumi:"__domainName,optional"`
}

func balancerPart(args spec.LoadBalancerArgs) balancer.Part {
	return balancer.Part{Key: balancer.Key{Kind: balancer.Balancer}, Label: args.Name}
}

// Diff plans the changes, and asks for an update of a balancer that has drifted in its guest.
func (LoadBalancer) Diff(ctx context.Context, req infer.DiffRequest[spec.LoadBalancerArgs, LoadBalancerState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.LoadBalancerArgs, req.Inputs, req.Unknown)
	diff := lifecycle.DiffOfChild(ctx, plan, "domainId", req.Inputs.DomainID, req.ID, req.State.DomainName)
	diff.HasChanges = req.State.Status == statusError
	return diff, nil
}

// Create installs and starts the service in the guest.
func (LoadBalancer) Create(
	ctx context.Context, req infer.CreateRequest[spec.LoadBalancerArgs],
) (created infer.CreateResponse[LoadBalancerState], _ error) {
	guest, id, err := createPart(ctx, lifecycle.CreationFrom(ctx), "domainId", req.Inputs.DomainID, balancerPart(req.Inputs))
	if err != nil {
		return created, err
	}
	created.ID, created.Output = id.String(), LoadBalancerState{LoadBalancerArgs: req.Inputs, Status: statusActive, DomainName: guest.Name}
	err = created.Output.findAddress(ctx, guest.Domain)
	return created, err
}

// findAddress sets the balancer's address. It keeps the last known one of a guest that shows none.
func (s *LoadBalancerState) findAddress(ctx context.Context, d host.Domain) error {
	address, err := domain.FirstAddress(ctx, d)
	s.Address = cmp.Or(address, s.Address)
	return err
}

// Read compares the guest with the model.
func (LoadBalancer) Read(
	ctx context.Context, req infer.ReadRequest[LoadBalancerState],
) (read infer.ReadResponse[LoadBalancerState], _ error) {
	found, err := findPart(ctx, fleet.Current(ctx).Host, balancer.Balancer, req.ID)
	if found == nil || err != nil {
		return read, err
	}
	read.ID, read.State = found.id.String(), LoadBalancerState{LoadBalancerArgs: spec.LoadBalancerArgs{DomainID: found.id.Domain}}
	if req.State != nil {
		read.State = *req.State
	}
	read.State.Name, read.State.DomainName = found.Label, found.guest.Name
	if read.State.Status, err = statusOfBalancer(ctx, found); err != nil {
		return read, err
	}
	err = read.State.findAddress(ctx, found.guest.Domain)
	return read, err
}

func statusOfBalancer(ctx context.Context, found *foundPart) (string, error) {
	report, err := found.guest.freshReport(ctx)
	if errors.Is(err, host.ErrNoAgent) {
		if power, err := found.guest.Power(ctx); err != nil || !power.On() || power.Asleep() {
			return statusOffline, err
		}
		infer.GetLogger(ctx).Warningf("the balancer on domain %q was not checked, because its guest agent does not answer", found.guest.Name)
		return statusOffline, nil
	}
	if err != nil {
		return "", err
	}
	if fault := report.Fault(found.model); fault != "" {
		infer.GetLogger(ctx).Warningf("the balancer on domain %q has drifted: %s; the next update puts it back", found.guest.Name, fault)
		return statusError, nil
	}
	return statusActive, nil
}

// Update applies the whole model again, which mends any drift.
func (LoadBalancer) Update(
	ctx context.Context, req infer.UpdateRequest[spec.LoadBalancerArgs, LoadBalancerState],
) (updated infer.UpdateResponse[LoadBalancerState], err error) {
	updated.Output = req.State
	updated.Output.LoadBalancerArgs, updated.Output.Status = req.Inputs, statusActive
	if !req.DryRun {
		_, err = updatePart(ctx, fleet.Current(ctx).Host, req.ID, balancerPart(req.Inputs))
	}
	return updated, err
}

// Delete stops HAProxy, and removes the service and its files from the guest.
func (LoadBalancer) Delete(ctx context.Context, req infer.DeleteRequest[LoadBalancerState]) error {
	_, err := deletePart(ctx, fleet.Current(ctx).Host, balancer.Balancer, req.ID)
	return err
}
