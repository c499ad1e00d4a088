package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// AgentTimeout bounds one short request to a guest agent.
const AgentTimeout = 3 * time.Second

// askAgent sends the guest agent one command, and returns its answer.
//
// It sends a raw command, which taints the domain, because only that takes a time limit of its own. libvirt's typed calls
// follow the domain's agent timeout. By default that is endless, so a hung guest would keep one of the daemon's workers
// and the domain's agent job for good. And it cannot be changed for a moment: no call reads it, so it could not be put
// back, and another tool's request meanwhile, such as a backup's freeze, would get our limit.
func askAgent[T any](ctx context.Context, d Domain, command string, arguments map[string]any) (T, error) {
	var reply struct{ Return T }
	request, err := json.Marshal(agentRequest{Execute: command, Arguments: arguments})
	if err != nil {
		return reply.Return, fmt.Errorf("encode %s: %w", command, err)
	}
	unlock, err := d.host.agentLocks.Get(d.UUID).Lock(ctx, "the agent of domain "+d.ID())
	if err != nil {
		return reply.Return, err
	}
	defer unlock()
	answer, err := d.agentCommandWithin(ctx, string(request), AgentTimeout)
	if err != nil {
		return reply.Return, err
	}
	if json.Unmarshal([]byte(answer), &reply) != nil {
		// The same refusal as libvirt's typed calls give, so that a guest cannot fail a refresh by what it answers.
		return reply.Return, libvirt.Error{Code: uint32(libvirt.ErrInternalError), Message: "malformed reply to " + command}
	}
	return reply.Return, nil
}

type agentRequest struct {
	Execute   string         `json:"execute"`
	Arguments map[string]any `json:"arguments,omitempty"`
}

// PingAgent returns nil if the agent answers, even with a refusal.
func (d Domain) PingAgent(ctx context.Context) error {
	return domainError("ask the agent of", d.Name, d.pingAgent(ctx))
}

func (d Domain) pingAgent(ctx context.Context) error {
	if _, err := askAgent[struct{}](ctx, d, "guest-ping", nil); !errors.Is(err, ErrGuestForbids) {
		return err
	}
	return nil
}

// GuestInterface is a network interface of a guest, with the addresses that it was seen to have.
type GuestInterface struct {
	MAC       string
	Addresses []string
}

func guestInterfaces(reported []libvirt.DomainInterface) []GuestInterface {
	interfaces := make([]GuestInterface, len(reported))
	for i, nic := range reported {
		interfaces[i].MAC = strings.Join(nic.Hwaddr, "")
		for _, address := range nic.Addrs {
			interfaces[i].Addresses = append(interfaces[i].Addresses, address.Addr)
		}
	}
	return interfaces
}

// agentInterface is an item of the answer to guest-network-get-interfaces.
type agentInterface struct {
	Name      string `json:"name"`
	MAC       string `json:"hardware-address"`
	Addresses []struct {
		IP string `json:"ip-address"`
	} `json:"ip-addresses"`
}

// AgentInterfaces asks the guest for its interfaces and their addresses.
func (d Domain) AgentInterfaces(ctx context.Context) ([]GuestInterface, error) {
	reported, err := askAgent[[]agentInterface](ctx, d, "guest-network-get-interfaces", nil)
	if err != nil {
		return nil, domainError("ask the agent of", d.Name, err)
	}
	return joinAliases(reported), nil
}

// joinAliases gives the addresses of an alias, such as eth0:1, to its interface, as libvirt does.
func joinAliases(reported []agentInterface) []GuestInterface {
	var interfaces []GuestInterface
	indexes := map[string]int{}
	for _, nic := range reported {
		name, _, _ := strings.Cut(nic.Name, ":")
		if _, listed := indexes[name]; !listed {
			indexes[name] = len(interfaces)
			interfaces = append(interfaces, GuestInterface{MAC: nic.MAC})
		}
		joined := &interfaces[indexes[name]]
		for _, address := range nic.Addresses {
			joined.Addresses = append(joined.Addresses, address.IP)
		}
	}
	return interfaces
}

// ARPInterfaces looks the guest's MACs up in the host's ARP table.
func (d Domain) ARPInterfaces(ctx context.Context) ([]GuestInterface, error) {
	interfaces, err := call(ctx, d.host, func(l *libvirt.Libvirt) ([]libvirt.DomainInterface, error) {
		return l.DomainInterfaceAddresses(d.Domain, uint32(libvirt.DomainInterfaceAddressesSrcArp), 0)
	})
	return guestInterfaces(interfaces), domainError("look up the addresses of", d.Name, err)
}

// AskAgentToShutDown has the agent shut the guest down, which reaches guests that ignore the power button.
//
// libvirt waits a minute for the shutdown, whatever the domain's agent timeout, so the call is abandoned. A ping goes
// first, or repeated requests to a hung agent would each keep one of the daemon's workers.
func (d Domain) AskAgentToShutDown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, AgentTimeout)
	defer cancel()
	if err := d.pingAgent(ctx); err != nil {
		return domainError("shut down", d.Name, err)
	}
	return domainError("shut down", d.Name, d.host.agents.do(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainShutdownFlags(d.Domain, libvirt.DomainShutdownGuestAgent)
	}))
}

// agentVCPU is a vCPU in guest-get-vcpus and guest-set-vcpus.
type agentVCPU struct {
	ID     int  `json:"logical-id"`
	Online bool `json:"online"`
}

// BringVCPUsOnline has the guest use vCPUs that were plugged in, which not every guest does by itself.
func (d Domain) BringVCPUsOnline(ctx context.Context, count int) error {
	return domainError("bring vCPUs online in", d.Name, d.bringVCPUsOnline(ctx, count))
}

func (d Domain) bringVCPUsOnline(ctx context.Context, count int) error {
	vcpus, err := askAgent[[]agentVCPU](ctx, d, "guest-get-vcpus", nil)
	if err != nil {
		return err
	}
	if len(vcpus) < count {
		return fmt.Errorf("the guest sees %d of %d", len(vcpus), count)
	}
	var wanted []agentVCPU
	for _, vcpu := range vcpus {
		if !vcpu.Online {
			wanted = append(wanted, agentVCPU{ID: vcpu.ID, Online: true})
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	changed, err := askAgent[int](ctx, d, "guest-set-vcpus", map[string]any{"vcpus": wanted})
	if err == nil && changed < len(wanted) {
		return fmt.Errorf("the guest took %d of %d", changed, len(wanted))
	}
	return err
}
