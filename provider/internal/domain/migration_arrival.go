package domain

import (
	"context"
	"errors"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file is the part of an update that follows from the domain's host: the move, and then the other changes on the destination.

type updateRequest = infer.UpdateRequest[spec.DomainArgs, DomainState]

// IsOn reports whether a host has the domain.
func (Domain) IsOn(ctx context.Context, h *fleet.Host, id string, _ DomainState, need lifecycle.Evidence) (bool, error) {
	return lifecycle.DomainIsOn(ctx, h, id, need)
}

// noteHost tells the resources that follow a domain, by its UUID or by its name, where to look first.
func noteHost(ctx context.Context, id string, name spec.Name) {
	fleet.From(ctx).NoteDomain(id, fleet.Current(ctx))
	fleet.From(ctx).NoteDomain(string(name), fleet.Current(ctx))
}

// seenElsewhere reports whether this run has found a domain on another host than its state says. That is so when a killed run
// has moved it, and the program has since gone back to the old host.
func seenElsewhere(ctx context.Context, id string) bool {
	seen := fleet.From(ctx).SeenDomain(id)
	return seen != nil && seen != fleet.Current(ctx)
}

// updateOnItsHost moves the domain if it is not on the host that its inputs name, and makes the other changes there.
func updateOnItsHost(ctx context.Context, req updateRequest, plan updatePlan) (updated infer.UpdateResponse[DomainState], _ error) {
	hosts, from := fleet.From(ctx), fleet.Current(ctx)
	if plan.defersMove() {
		req.Inputs = withoutMove(req.State.DomainArgs, req.Inputs)
		req.Inputs.HostName = from.Name
		updated, err := updateDomain(ctx, from.Host, req, planFor(hosts, req), nil)
		updated.Output.HostName, updated.Output.PendingRestart = from.Name, append(updated.Output.PendingRestart, "host")
		return updated, err
	}
	to, err := lifecycle.Destination(ctx, req.Inputs.HostName)
	if err != nil {
		return updated, err
	}
	if to != from {
		if err := migrate(ctx, req.ID, plan, to); err != nil {
			return updated, err
		}
		ctx = fleet.On(ctx, to)
	}
	noteHost(ctx, req.ID, req.Inputs.Name)
	if to == from && !plan.moves() {
		updated, err = updateDomain(ctx, to.Host, req, plan, nil)
	} else {
		updated, err = updateAfterArrival(ctx, req)
	}
	updated.Output.HostName = req.Inputs.HostName
	return updated, err
}

// arrival is what a move has done to a running guest's addresses.
type arrival struct {
	// instance is libvirt's number for the guest on the destination.
	instance int
	// kept lists the interfaces that go on with their addresses, and stranded those whose new network cannot have them.
	kept, stranded []spec.MAC
}

// updateAfterArrival plans the update again from what the move has made of the domain, and makes it.
func updateAfterArrival(ctx context.Context, req updateRequest) (updated infer.UpdateResponse[DomainState], _ error) {
	h, earlier := fleet.Current(ctx).Host, req.State
	domain, err := h.Domain(ctx, req.ID)
	if err != nil {
		return updated, err
	}
	known := earlier.DomainArgs
	known.Interfaces = planFor(fleet.From(ctx), req).next.Interfaces
	v, err := readVM(ctx, domain, known, false)
	if err != nil {
		return updated, err
	}
	req.State.HostName, req.State.Interfaces = req.Inputs.HostName, slices.Clone(req.State.Interfaces)
	for i, nic := range req.State.Interfaces {
		if at := slices.IndexFunc(v.args.Interfaces, func(n spec.DomainInterface) bool { return n.MAC == nic.MAC }); at >= 0 {
			req.State.Interfaces[i] = virtxml.OnHostOf(nic, v.args.Interfaces[at])
		}
	}
	came, err := v.arrival(ctx, req.State)
	if err != nil {
		return updated, err
	}
	req.State.Instance, req.State.ArrivedAs = came.instance, came.instance
	updated, err = updateDomain(ctx, h, req, planFor(fleet.From(ctx), req), came)
	if err == nil {
		if releaseErr := (Domain{}).Release(ctx, earlier); releaseErr != nil {
			infer.GetLogger(ctx).Warningf("could not clean up after the resource: %v", releaseErr)
		}
	}
	return updated, err
}

// arrival sorts the interfaces of a moved guest into kept and stranded, by the addresses that the state has for them.
func (v *vm) arrival(ctx context.Context, state DomainState) (*arrival, error) {
	came := &arrival{}
	live, err := v.Live(ctx)
	if err != nil || !virtxml.IsLive(live) {
		return came, err
	}
	came.instance = *live.ID
	for _, nic := range v.args.Interfaces {
		held, stranded := state.statusOf(nic.MAC).Addresses, false
		if name := virtxml.NetworkOf(v.saved, string(nic.MAC)); name != "" {
			def, err := network.Saved(ctx, v.Host(), name)
			if err != nil {
				return nil, err
			}
			isHeld := func(address spec.IP) bool { return slices.Contains(held, string(address)) }
			stranded = virtxml.LeavesSubnets(def, held) || (len(held) > 0 && len(nic.Addresses) > 0 && !slices.ContainsFunc(nic.Addresses, isHeld))
		}
		if stranded {
			came.stranded = append(came.stranded, nic.MAC)
		} else {
			came.kept = append(came.kept, nic.MAC)
		}
	}
	return came, nil
}

// renewLeases unplugs and plugs each stranded interface whose address is awaited, since nothing else makes every guest
// ask for a lease. It reports whether there was one.
func (u *update) renewLeases(ctx context.Context) (renewed bool, _ error) {
	if u.arrival == nil || u.started {
		return false, nil
	}
	var errs []error
	for _, nic := range u.want.Interfaces {
		switch {
		case slices.Contains(u.arrival.kept, nic.MAC) && !u.previewed.mayChangeAddress(nic):
			u.lagging = append(u.lagging, nic.MAC) // Its lease is on the old host.
		case !slices.Contains(u.arrival.stranded, nic.MAC):
		case nic.WaitsForAddress():
			renewed = true
			errs = append(errs, planHotplug(u.vm, &u.before, u.want).replugInterface(ctx, string(nic.MAC)))
		default:
			infer.GetLogger(ctx).Warningf("interface %s of domain %q has an address of its old network until the guest asks for another",
				nic.MAC, u.vm.Name)
		}
	}
	return renewed, errors.Join(errs...)
}

func (a *arrival) isStranded(mac spec.MAC) bool { return a != nil && slices.Contains(a.stranded, mac) }
