package resources

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// domainForecast is what an update will do, judged from the stored state and the inputs alone. The preview shows it,
// and the real update never does more harm than it says.
type domainForecast struct {
	state  DomainState
	next   spec.DomainArgs // settled against the state
	plan   change.Plan
	policy spec.RestartPolicy
}

func forecastDomain(ctx context.Context, state DomainState, inputs spec.DomainArgs, unknown field.Paths) domainForecast {
	f := domainForecast{state: state, policy: restartPolicyOf(ctx, inputs)}
	f.plan, f.next = change.Domain(state.DomainArgs, inputs, unknown)
	if unknown.Covers("running") {
		f.next.Running = true
	}
	if unknown.Covers("restartPolicy") {
		f.policy = spec.RestartIfNeeded
	}
	if state.State.Asleep() && inputs.Running {
		f.plan = append(f.plan, change.Change{Path: "running", Effect: change.Live})
	}
	return f
}

// keepsRunning reports whether one and the same guest is in memory before and after.
func (f domainForecast) keepsRunning() bool {
	return (f.state.Running || f.state.ManagedSave) && f.next.Running
}

// restartCauses lists the changes that the running guest cannot take.
func (f domainForecast) restartCauses() []string {
	if !f.keepsRunning() {
		return nil
	}
	var causes []string
	for _, c := range f.plan.Only(change.Restart) {
		if c.Hint != "" {
			c.Path += " (" + c.Hint + ")"
		}
		causes = append(causes, c.Path)
	}
	return slices.Compact(causes)
}

func (f domainForecast) restarts() bool {
	return f.policy == spec.RestartIfNeeded && f.keepsRunning() && len(f.restartCauses())+len(f.state.PendingRestart) > 0
}

// starts reports whether a stopped VM is to be started. An edit of anything else never does that.
func (f domainForecast) starts() bool {
	return f.next.Running && (f.plan.Has("running") || f.state.Unfinished)
}

// announce warns of a restart, or refuses it.
func (f domainForecast) announce(ctx context.Context) error {
	causes := f.restartCauses()
	switch {
	case f.restarts():
		for _, input := range f.state.PendingRestart {
			if !f.plan.Only(change.Restart).Has(input) {
				causes = append(causes, input+" (pending from an earlier update)")
			}
		}
		infer.GetLogger(ctx).Warningf("%sdomain %q will be shut down and started again to change %s",
			restartRequired, f.state.Name, strings.Join(causes, ", "))
	case len(causes) == 0:
	case f.policy == spec.RestartNever:
		return fmt.Errorf("restartPolicy is \"never\", but domain %q must restart to change %s; undo that, or set "+
			"restartPolicy to \"defer\" or \"ifNeeded\"", f.state.Name, strings.Join(causes, ", "))
	default:
		infer.GetLogger(ctx).Warningf("restart deferred: domain %q keeps running, and takes the change to %s when it is "+
			"next stopped and started", f.state.Name, strings.Join(causes, ", "))
	}
	return nil
}

// disturbs reports whether the update may give an interface other addresses. A restart does not count: the guest
// keeps its MAC, and with it its lease.
func (f domainForecast) disturbs(next spec.DomainInterface) bool {
	unchanged := slices.ContainsFunc(f.state.Interfaces, func(old spec.DomainInterface) bool {
		return old.MAC == next.MAC && old.Source() == next.Source() && old.LinkUp == next.LinkUp &&
			old.WaitForLease == next.WaitForLease && change.Same(old.Addresses, next.Addresses)
	})
	return !unchanged || f.state.Unfinished || f.plan.Has("running", "waitFor.addressFamily")
}

// preview keeps known every output that will not change, so that dependents show no false changes.
func (f domainForecast) preview(unknown field.Paths) infer.UpdateResponse[DomainState] {
	output := f.state
	output.DomainArgs = f.next
	changing := f.changingFirmwareOutputs()
	if f.plan.Has("running") || f.state.Unfinished {
		changing = append(changing, "state")
	}
	if len(f.state.PendingRestart) > 0 || f.keepsRunning() && (f.plan.Has(change.PluggableInputs...) || len(f.restartCauses()) > 0) {
		changing = append(changing, "pendingRestart")
	}
	for i, disk := range f.next.Disks {
		if disk.Target == "" {
			changing = append(changing, field.Index("disks", i)+".target")
		}
	}
	if unknown.Covers("interfaces") {
		changing = append(changing, "interfaceStatus", "ipAddresses", "ipAddress")
	} else {
		changing = append(changing, f.previewAddresses(&output)...)
	}
	return infer.UpdateResponse[DomainState]{Output: output, Unknown: changing}
}

func (f domainForecast) previewAddresses(output *DomainState) field.Paths {
	var changing field.Paths
	statuses := make([]DomainInterfaceStatus, len(f.next.Interfaces))
	firstAddressKnown := false
	for i, nic := range f.next.Interfaces {
		statuses[i] = f.state.statusOf(nic.MAC)
		if !f.disturbs(nic) {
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
