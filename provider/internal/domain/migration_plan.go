package domain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file is what a preview says of a move to another host. It is pure.

// obstacleToLiveMove says why a running VM must stop to move, or nothing if it need not. What it has now counts, and not what
// it is to have.
func obstacleToLiveMove(state DomainState, next spec.DomainArgs, unknown field.Paths) string {
	switch {
	case len(state.HostDevices) > 0:
		return "hostDevices cannot move live"
	case len(state.Filesystems) > 0:
		return "filesystems cannot move live"
	case unknown.Covers("migration.mode"):
		return "migration.mode is not known yet"
	case field.OrDefaults(next.Migration).Mode == spec.MigrateCold:
		return "migration.mode is cold"
	default:
		return ""
	}
}

// planMove makes a change of host a restart if the VM cannot move live. A move that was deferred is in the state's host, and so
// needs no mark of its own.
func (p *updatePlan) planMove(unknown field.Paths) {
	p.state.PendingRestart = slices.DeleteFunc(slices.Clone(p.state.PendingRestart), func(input string) bool { return input == "host" })
	if obstacle := obstacleToLiveMove(p.state, p.next, unknown); obstacle != "" {
		p.changes.Set("host", change.Restart, obstacle)
	}
}

func (p updatePlan) moves() bool { return p.changes.Has("host") && !p.defersMove() }

// movesLive reports whether the update moves a guest that runs on meanwhile.
func (p updatePlan) movesLive() bool {
	return p.state.Running && p.next.Running && p.changes.Only(change.Move).Has("host")
}

// stopsToMove reports whether the preview has said that the VM is stopped for its move, or for good.
func (p updatePlan) stopsToMove() bool {
	return (p.restarts() && p.changes.Only(change.Restart).Has("host")) || (!p.next.Running && p.changes.Has("running"))
}

// defersMove reports whether the VM stays where it is, because it would have to restart.
func (p updatePlan) defersMove() bool {
	return p.policy == spec.RestartDefer && p.keepsRunning() && p.changes.Only(change.Restart).Has("host")
}

// withoutMove returns the inputs with the state's values for the host, and for all that names something on it.
func withoutMove(state, next spec.DomainArgs) spec.DomainArgs {
	next.HostName, next.Disks, next.Interfaces = state.HostName, state.Disks, state.Interfaces
	next.CloudInit, next.Ignition, next.Kernel, next.Initrd = state.CloudInit, state.Ignition, state.Kernel, state.Initrd
	next.HostDevices, next.Filesystems = state.HostDevices, state.Filesystems
	return next
}

// moveNotices returns the warnings of a move.
func (p updatePlan) moveNotices(unknown field.Paths) []string {
	route := fmt.Sprintf("from %s to %s", fleet.Label(p.state.HostName), fleet.Label(p.next.HostName))
	switch {
	case !p.changes.Has("host"):
		return nil
	case p.defersMove():
		return []string{fmt.Sprintf("domain %q does not move %s, and keeps its disks and interfaces, until an update finds it off; "+
			"stop it, and run `pulumi up --refresh`", p.state.Name, route)}
	case !p.movesLive():
		return append([]string{fmt.Sprintf("%sdomain %q will be copied %s with its disks, while it is off",
			lifecycle.MoveRequired, p.state.Name, route)}, p.addressNotice()...)
	}
	notices := []string{fmt.Sprintf("%sdomain %q will move live %s with its disks", lifecycle.MoveRequired, p.state.Name, route)}
	if field.OrDefaults(p.next.Migration).TLS == nil && !unknown.Covers("migration.tls") {
		notices = append(notices, fmt.Sprintf("domain %q will send its memory and its disks over the network in the clear; set "+
			"migration.tls to true to encrypt them, or to false if that is meant", p.state.Name))
	}
	return append(notices, p.addressNotice()...)
}

// addressNotice says that the guest's address may change, unless each interface stays on one and the same LAN.
func (p updatePlan) addressNotice() []string {
	var reasons []string
	for _, nic := range p.next.Interfaces {
		switch {
		case nic.User != nil:
			reasons = append(reasons, "its forwarded ports are then on the new host")
		case nic.Network != "":
			reasons = append(reasons, "each host has its own networks, so it stays reachable only on one that is bridged to the same LAN")
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	slices.Sort(reasons)
	return []string{fmt.Sprintf("the address of domain %q may change: %s", p.state.Name, strings.Join(slices.Compact(reasons), "; "))}
}
