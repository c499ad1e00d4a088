package machine

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file gives all of a VirtualMachine's children one host.

// machinePlacement is the child that chooses the host.
type machinePlacement struct {
	pulumi.CustomResourceState

	Host pulumi.StringOutput `pulumi:"host"`
}

func (m *machine) registerPlacement() error {
	if !m.Given.Has("placement") {
		return nil
	}
	placement := m.newChild("index:Placement", "-placement")
	placement.inputs["memory"] = pulumi.String(spec.DefaultMemory)
	placement.takeAsNamed("memory", "vcpus")
	placement.take("hosts", "placement.hosts")
	placement.take("spreadGroup", "placement.spreadGroup")
	m.placement = &machinePlacement{}
	return placement.register(m.placement)
}

// takeHost gives a child the component's host, or the placement's.
func (c *child) takeHost() {
	c.takeAsNamed("host")
	if c.machine.placement != nil {
		c.inputs["host"] = c.machine.placement.Host
	}
}

// hostOutput is the name of the VM's host, which is empty for that of the provider's uri.
func (m *machine) hostOutput() pulumi.Input {
	if m.placement != nil {
		return m.placement.Host
	}
	return cmp.Or[pulumi.Input](m.Given.Input("host"), pulumi.String(""))
}

// isOnSession reports whether the VM's host is a session daemon. If the host is not chosen yet, every possible one must be.
func isOnSession(ctx context.Context, req machineRequest) bool {
	hosts, names := fleet.From(ctx), []string{req.Inputs.HostName}
	if req.Given.Has("placement") || !field.Known(req.Inputs.HostName) {
		if names = field.OrDefaults(req.Inputs.Placement).Hosts; len(names) == 0 {
			names = hosts.Names()
		}
	}
	for _, name := range names {
		if h, err := hosts.Named(name); err != nil || !h.IsSession() {
			return false
		}
	}
	return len(names) > 0
}
