package domain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// updatePlan is what an update will do, judged from the stored state and the inputs alone. The preview shows it,
// and the real update never does more harm than it says.
type updatePlan struct {
	state   DomainState
	next    spec.DomainArgs // settled against the state
	changes change.Plan
	policy  spec.RestartPolicy
}

func restartPolicyOf(defaults fleet.Defaults, args spec.DomainArgs) spec.RestartPolicy {
	return cmp.Or(args.RestartPolicy, defaults.RestartPolicy, spec.RestartIfNeeded)
}

// planUpdate plans an update without a call to libvirt. An unknown value counts as the one that would do the most harm.
func planUpdate(defaults fleet.Defaults, state DomainState, inputs spec.DomainArgs, unknown field.Paths) updatePlan {
	p := updatePlan{state: state, policy: restartPolicyOf(defaults, inputs)}
	p.changes, p.next = change.Domain(state.DomainArgs, inputs, unknown)
	if unknown.Covers("running") {
		p.next.Running = true
	}
	if unknown.Covers("restartPolicy") {
		p.policy = spec.RestartIfNeeded
	}
	p.planMove(unknown)
	if state.State.Asleep() && inputs.Running {
		p.changes = append(p.changes, change.Change{Path: "running", Effect: change.Live})
	}
	return p
}

// keepsRunning reports whether the guest is running or has a managed save before the update, and is to run after it.
func (p updatePlan) keepsRunning() bool {
	return (p.state.Running || p.state.ManagedSave) && p.next.Running
}

// restartCauses lists the changes that the running guest cannot take.
func (p updatePlan) restartCauses() []string {
	if !p.keepsRunning() {
		return nil
	}
	var causes []string
	for _, c := range p.changes.Only(change.Restart) {
		if c.Hint != "" {
			c.Path += " (" + c.Hint + ")"
		}
		causes = append(causes, c.Path)
	}
	return slices.Compact(causes)
}

// restarts reports whether the update stops and starts the VM, for its own changes or for pending ones.
func (p updatePlan) restarts() bool {
	return p.policy == spec.RestartIfNeeded && p.keepsRunning() && len(p.restartCauses())+len(p.state.PendingRestart) > 0
}

// renamesStoppedVM reports whether a VM that was running when it got its new name is off now, so that it can take that.
func (p updatePlan) renamesStoppedVM() bool {
	return !p.state.Running && !p.state.ManagedSave && slices.Contains(p.state.PendingRestart, "name")
}

// starts reports whether a stopped VM is to be started. An edit of anything else never does that.
func (p updatePlan) starts() bool {
	return p.next.Running && (p.changes.Has("running") || p.state.Unfinished)
}

// restartNotice returns the warning of a restart, whether it is made now or deferred, or an error if the policy forbids
// it. An update that needs no restart has neither.
func (p updatePlan) restartNotice() (warning string, _ error) {
	causes := p.restartCauses()
	switch {
	case p.restarts():
		for _, input := range p.state.PendingRestart {
			if !p.changes.Only(change.Restart).Has(input) {
				causes = append(causes, input+" (pending from an earlier update)")
			}
		}
		return fmt.Sprintf("%sdomain %q will be shut down and started again to change %s",
			lifecycle.RestartRequired, p.state.Name, strings.Join(causes, ", ")), nil
	case len(causes) == 0:
		return "", nil
	case p.policy == spec.RestartNever:
		return "", fmt.Errorf("restartPolicy is \"never\", but domain %q must restart to change %s; undo that, or set "+
			"restartPolicy to \"defer\" or \"ifNeeded\"", p.state.Name, strings.Join(causes, ", "))
	}
	warning = fmt.Sprintf("restart deferred: domain %q keeps running, and takes the change to %s when it is "+
		"next stopped and started", p.state.Name, strings.Join(causes, ", "))
	if p.changes.Has("name") {
		warning += "; for the name, an update must stop it or find it off"
	}
	return warning, nil
}

// mayChangeAddress reports whether the update may give an interface other addresses. A restart does not count: the guest
// keeps its MAC, and with it its lease.
func (p updatePlan) mayChangeAddress(next spec.DomainInterface) bool {
	unchanged := slices.ContainsFunc(p.state.Interfaces, func(old spec.DomainInterface) bool {
		return old.MAC == next.MAC && old.Source() == next.Source() && old.LinkUp == next.LinkUp &&
			old.WaitForLease == next.WaitForLease && change.Same(old.Addresses, next.Addresses)
	})
	return !unchanged || p.state.Unfinished || p.changes.Has("running", "waitFor.addressFamily")
}

// preview predicts the outputs. It keeps known every one that will not change, so that dependents show no false
// changes.
func (p updatePlan) preview(unknown field.Paths) infer.UpdateResponse[DomainState] {
	output := p.state
	output.DomainArgs = p.next
	changing := p.changingFirmwareOutputs()
	if p.changes.Has("running") || p.state.Unfinished {
		changing = append(changing, "state")
	}
	mayLeavePending := p.keepsRunning() && (p.changes.Has(hotpluggedInputs()...) || len(p.restartCauses()) > 0)
	if p.defersMove() {
		changing = append(changing, "host")
	}
	if mayLeavePending || len(p.state.PendingRestart) > 0 {
		changing = append(changing, "pendingRestart")
	}
	for i, disk := range p.next.Disks {
		if disk.Target == "" {
			changing = append(changing, field.Index("disks", i)+".target")
		}
	}
	if unknown.Covers("interfaces") {
		changing = append(changing, "interfaceStatus", "ipAddresses", "ipAddress")
	} else {
		changing = append(changing, p.previewAddresses(&output)...)
	}
	return infer.UpdateResponse[DomainState]{Output: output, Unknown: changing}
}

// previewAddresses gives output the addresses that stay, and returns the paths of those that may change.
func (p updatePlan) previewAddresses(output *DomainState) field.Paths {
	var changing field.Paths
	statuses := make([]DomainInterfaceStatus, len(p.next.Interfaces))
	firstAddressKnown := false
	for i, nic := range p.next.Interfaces {
		statuses[i] = p.state.statusOf(nic.MAC)
		if !p.mayChangeAddress(nic) {
			firstAddressKnown = firstAddressKnown || len(statuses[i].Addresses) > 0
			continue
		}
		status := field.Index("interfaceStatus", i)
		changing = append(changing, status+".addresses", status+".source", "ipAddresses")
		if nic.MAC == "" {
			changing = append(changing, status+".mac", field.Index("interfaces", i)+".mac")
		}
		if !firstAddressKnown {
			changing = append(changing, "ipAddress")
		}
	}
	output.setAddresses(statuses)
	return changing
}
