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

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// This file chooses a VirtualMachine's network interfaces, and says how to log in through them.

const (
	defaultNetwork = "default"
	loopback       = "127.0.0.1"
	guestSSHPort   = 22

	// The ports that a VM can get by default lie below Linux's ephemeral ones.
	firstDefaultPort = 20000
	defaultPorts     = 10000
)

// machineInterface is what the choice of interfaces gives the children.
type machineInterface struct {
	interfaces pulumi.Input
	// input is the component's input that they come from.
	input string
	// firstNetwork is the name of the first one's network, if that is known and no secret.
	firstNetwork string
	// formerNetwork is where a VM stays that is there already.
	formerNetwork string
	// forwardedPort is the hypervisor's port that leads to the guest's SSH server. It is nil on a network.
	forwardedPort pulumi.Input
	// forwardedAddress is the hypervisor's address that has that port.
	forwardedAddress string
}

func chooseInterface(ctx *pulumi.Context, req machineRequest) machineInterface {
	switch {
	case len(req.Inputs.Interfaces) > 0 || req.Unknown.Covers("interfaces"):
		return listedInterfaces(req)
	case req.Inputs.SSHPort != 0 || req.Unknown.Covers("sshPort"):
		return userModeInterface(req.Given.Input("sshPort"))
	case isOnSession(ctx.Context(), req) && req.Inputs.Network == "":
		names := fmt.Appendf(nil, "%q %q %q", ctx.Project(), ctx.Stack(), req.Name)
		nic := userModeInterface(pulumi.Int(firstDefaultPort + crc32.ChecksumIEEE(names)%defaultPorts))
		nic.formerNetwork = defaultNetwork
		return nic
	default:
		return networkInterface(req)
	}
}

func userModeInterface(port pulumi.Input) machineInterface {
	user := pulumi.Map{"portForwards": pulumi.Array{pulumi.Map{"hostPort": port, "guestPort": pulumi.Int(guestSSHPort)}}}
	return machineInterface{
		interfaces: pulumi.Array{pulumi.Map{"user": user}}, input: "sshPort", forwardedPort: port, forwardedAddress: loopback,
	}
}

func networkInterface(req machineRequest) machineInterface {
	name := cmp.Or(req.Inputs.Network, defaultNetwork)
	var network pulumi.Input = pulumi.String(name)
	if req.Inputs.Network != "" {
		network = req.Given.Input("network")
	}
	entry := pulumi.Map{"network": network, "waitForLease": pulumi.Bool(true)}
	return machineInterface{interfaces: pulumi.Array{entry}, input: "network", firstNetwork: ifPlain(req, "network", name)}
}

// ifPlain returns an input's value if that is known and no secret.
func ifPlain(req machineRequest, path, value string) string {
	if req.Unknown.Covers(path) || req.Secret.Covers(path) {
		return ""
	}
	return value
}

// listedInterfaces passes interfaces on, and has the VM wait for each address that it can learn.
func listedInterfaces(req machineRequest) machineInterface {
	chosen := machineInterface{interfaces: req.Given.Input("interfaces"), input: "interfaces"}
	if req.Unknown.Covers("interfaces") {
		return chosen
	}
	entries := pulumi.Array{}
	for i, nic := range req.Inputs.Interfaces {
		at := field.Index("interfaces", i)
		entry, known := req.Given.Object(at)
		if !known {
			entries = append(entries, req.Given.Input(at))
			continue
		}
		if entry["waitForLease"] == nil && nic.WaitsInMachine(req.Inputs.Agent) {
			entry["waitForLease"] = pulumi.Bool(true)
		}
		entries = append(entries, entry)
	}
	first := req.Inputs.Interfaces[0]
	chosen.interfaces, chosen.firstNetwork = entries, ifPlain(req, "interfaces[0].network", first.Network)
	for i, forward := range field.OrDefaults(first.User).PortForwards {
		if forward.GuestPort == guestSSHPort && forward.Protocol != "udp" {
			chosen.forwardedPort = req.Given.Input(field.Index("interfaces[0].user.portForwards", i) + ".hostPort")
			chosen.forwardedAddress = loopback
			if address := forward.HostAddress.Addr(); address.IsValid() && !address.IsUnspecified() {
				chosen.forwardedAddress = address.String()
			}
		}
	}
	return chosen
}

func (n machineInterface) attach(domain *child) {
	domain.inputs["interfaces"] = n.interfaces
	if n.formerNetwork != "" {
		domain.inputs["__formerNetwork"] = pulumi.String(n.formerNetwork)
	}
	domain.ignoreWith("interfaces", "interfaces")
	switch n.input {
	case "interfaces":
		domain.ignoreInside("interfaces")
	case "network":
		domain.names["interfaces[0].network"] = "network"
		domain.ignoreWith("network", "interfaces")
	default:
		domain.names["interfaces[0].user"], domain.names["interfaces[0].user.portForwards[0].hostPort"] = "sshPort", "sshPort"
		domain.ignoreWith("sshPort", "interfaces")
	}
}

// loginOutputs returns the outputs that say where the guest is reached.
func (m *machine) loginOutputs(ctx context.Context) pulumi.Map {
	address, port := m.domain.IPAddress, pulumi.Int(guestSSHPort).ToIntOutput()
	if m.nic.forwardedPort != nil {
		address, port = forwardedEndpoint(m.nic, &m.domain)
	}
	var login pulumi.Input = pulumi.String("")
	if hasAccount(m.machineRequest) {
		login = loginOf(m.machineRequest)
	}
	command := pulumi.All(m.hostOutput(), login, address, port).ApplyT(func(values []any) (pulumi.StringOutput, error) {
		hypervisor, err := fleet.From(ctx).Named(fmt.Sprint(values[0]))
		if err != nil {
			return pulumi.StringOutput{}, fmt.Errorf("host: %w", err)
		}
		jump := hypervisor.SSHJump()
		command := pulumi.String(sshCommand(jump, fmt.Sprint(values[1]), values[2].(string), values[3].(int))).ToStringOutput()
		if jump != "" && infer.GetLogger(ctx).IsSecret(hypervisor.URI()) {
			command = pulumi.ToSecret(command).(pulumi.StringOutput)
		}
		return command, nil
	})
	return pulumi.Map{"ipAddress": address, "sshPort": port, "sshCommand": command}
}

// forwardedEndpoint returns where a guest that was given a user-mode interface is reached. Its Domain may have stayed on a
// network instead.
func forwardedEndpoint(nic machineInterface, domain *machineDomain) (pulumi.StringOutput, pulumi.IntOutput) {
	known := pulumi.All(domain.Interfaces, domain.IPAddress, nic.forwardedPort)
	onNetwork := func(values []any) bool {
		nics, _ := values[0].([]any)
		return slices.ContainsFunc(nics, func(entry any) bool { return entry.(map[string]any)["user"] == nil })
	}
	address := known.ApplyT(func(values []any) string {
		if onNetwork(values) {
			return values[1].(string)
		}
		return nic.forwardedAddress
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
