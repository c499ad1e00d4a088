package machine

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// This file chooses a VirtualMachine's network interface, and says how to log in through it.

const (
	defaultNetwork = "default"
	loopback       = "127.0.0.1"
	guestSSHPort   = 22

	// The ports that a VM can get by default lie below Linux's ephemeral ones.
	firstDefaultPort = 20000
	defaultPorts     = 10000
)

// machineInterface is what the choice of an interface adds to the children's inputs.
type machineInterface struct {
	domainInputs, diskInputs pulumi.Map
	// forwardedPort is the hypervisor's port that leads to the guest's SSH server. It is nil on a network.
	forwardedPort pulumi.Input
}

func chooseInterface(ctx *pulumi.Context, req machineRequest) machineInterface {
	switch {
	case req.Inputs.SSHPort != 0 || req.Unknown.Covers("sshPort"):
		return userModeInterface(req.Given["sshPort"])
	case fleet.From(ctx.Context()).Default().IsSession() && req.Inputs.Network == "":
		names := fmt.Appendf(nil, "%q %q %q", ctx.Project(), ctx.Stack(), req.Name)
		nic := userModeInterface(pulumi.Int(firstDefaultPort + crc32.ChecksumIEEE(names)%defaultPorts))
		nic.domainInputs["__formerNetwork"] = pulumi.String(defaultNetwork)
		return nic
	default:
		return networkInterface(req)
	}
}

func userModeInterface(port pulumi.Input) machineInterface {
	user := pulumi.Map{"portForwards": pulumi.Array{pulumi.Map{"hostPort": port, "guestPort": pulumi.Int(guestSSHPort)}}}
	return machineInterface{forwardedPort: port, domainInputs: pulumi.Map{"interfaces": pulumi.Array{pulumi.Map{"user": user}}}}
}

func networkInterface(req machineRequest) machineInterface {
	name := cmp.Or(req.Inputs.Network, defaultNetwork)
	var network pulumi.Input = pulumi.String(name)
	if req.Inputs.Network != "" {
		network = req.Given["network"]
	}
	entry := pulumi.Map{"network": network, "waitForLease": pulumi.Bool(true)}
	nic := machineInterface{domainInputs: pulumi.Map{"interfaces": pulumi.Array{entry}}}
	// The disk gets the name as a plain value. If it depended on the network, it would be destroyed along with that.
	if !req.Unknown.Covers("network") && !req.Secret.Covers("network") {
		nic.diskInputs = pulumi.Map{"__forNetwork": pulumi.String(name)}
	}
	return nic
}

// loginOutputs returns the outputs that say where the guest is reached.
func loginOutputs(ctx context.Context, req machineRequest, nic machineInterface, domain *machineDomain) pulumi.Map {
	address, port := domain.IPAddress, pulumi.Int(guestSSHPort).ToIntOutput()
	if nic.forwardedPort != nil {
		address, port = forwardedEndpoint(nic.forwardedPort, domain)
	}
	var login pulumi.Input = pulumi.String("")
	if hasAccount(req) {
		login = loginOf(req)
	}
	hypervisor := fleet.From(ctx).Default()
	jump := hypervisor.SSHJump()
	var command pulumi.Input = pulumi.All(login, address, port).ApplyT(func(values []any) string {
		return sshCommand(jump, fmt.Sprint(values[0]), values[1].(string), values[2].(int))
	})
	if jump != "" && infer.GetLogger(ctx).IsSecret(hypervisor.URI()) {
		command = pulumi.ToSecret(command)
	}
	return pulumi.Map{"ipAddress": address, "sshPort": port, "sshCommand": command}
}

// forwardedEndpoint returns where a guest that was given a user-mode interface is reached. Its Domain may have stayed on a
// network instead.
func forwardedEndpoint(forwarded pulumi.Input, domain *machineDomain) (pulumi.StringOutput, pulumi.IntOutput) {
	known := pulumi.All(domain.Interfaces, domain.IPAddress, forwarded)
	onNetwork := func(values []any) bool {
		nics, _ := values[0].([]any)
		return slices.ContainsFunc(nics, func(nic any) bool { return nic.(map[string]any)["user"] == nil })
	}
	address := known.ApplyT(func(values []any) string {
		if onNetwork(values) {
			return values[1].(string)
		}
		return loopback
	})
	port := known.ApplyT(func(values []any) (int, error) {
		if onNetwork(values) {
			return guestSSHPort, nil
		}
		return strconv.Atoi(fmt.Sprint(values[2])) // The engine's numbers are floats.
	})
	return address.(pulumi.StringOutput), port.(pulumi.IntOutput)
}

// sshCommand writes the command that logs in. jump and login may be empty.
func sshCommand(jump, login, address string, port int) string {
	words := []string{"ssh"}
	if jump != "" {
		words = append(words, jump)
	}
	if port != guestSSHPort {
		words = append(words, "-p", strconv.Itoa(port))
	}
	if login != "" {
		address = login + "@" + address
	}
	return strings.Join(append(words, address), " ")
}
