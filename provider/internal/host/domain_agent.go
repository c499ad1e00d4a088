package host

import (
	"context"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// agentPatience bounds one request to a guest agent. By default libvirt waits for ever for one that has hung.
const agentPatience = 3 * time.Second

// askAgent restores libvirt's default afterwards, because the limit is the domain's, and other tools' requests,
// such as a backup's freeze of the file systems, can take longer.
func (d Domain) askAgent(ctx context.Context, action string, fn func(*libvirt.Libvirt) error) error {
	unlock, err := d.host.Lock(ctx, "the agent of domain "+d.ID())
	if err != nil {
		return err
	}
	defer unlock()
	return domainError(action, d.Name, d.host.agents.do(ctx, func(l *libvirt.Libvirt) error {
		if _, err := l.DomainAgentSetResponseTimeout(d.Domain, int32(agentPatience.Seconds()), 0); err != nil {
			return err
		}
		err := fn(l)
		_, _ = l.DomainAgentSetResponseTimeout(d.Domain, int32(libvirt.DomainAgentResponseTimeoutBlock), 0)
		return err
	}))
}

// AgentInterfaces asks the guest for its interfaces and their addresses.
func (d Domain) AgentInterfaces(ctx context.Context) ([]libvirt.DomainInterface, error) {
	var interfaces []libvirt.DomainInterface
	err := d.askAgent(ctx, "ask the agent of", func(l *libvirt.Libvirt) (err error) {
		interfaces, err = l.DomainInterfaceAddresses(d.Domain, uint32(libvirt.DomainInterfaceAddressesSrcAgent), 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	return interfaces, nil
}

// ARPInterfaces looks the guest's MACs up in the host's ARP table.
func (d Domain) ARPInterfaces(ctx context.Context) ([]libvirt.DomainInterface, error) {
	return Call(ctx, d.host, func(l *libvirt.Libvirt) ([]libvirt.DomainInterface, error) {
		return l.DomainInterfaceAddresses(d.Domain, uint32(libvirt.DomainInterfaceAddressesSrcArp), 0)
	})
}

// AskAgentToShutDown reaches guests that ignore the power button. libvirt waits for the shutdown with a limit of its
// own, which is longer than ours, so the call is abandoned.
func (d Domain) AskAgentToShutDown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	return d.askAgent(ctx, "shut down", func(l *libvirt.Libvirt) error {
		return l.DomainShutdownFlags(d.Domain, libvirt.DomainShutdownGuestAgent)
	})
}

// BringVCPUsOnline has the guest use vCPUs that were plugged in, which not every guest does by itself.
func (d Domain) BringVCPUsOnline(ctx context.Context, count int) error {
	return d.askAgent(ctx, "bring vCPUs online in", func(l *libvirt.Libvirt) error {
		return l.DomainSetVcpusFlags(d.Domain, uint32(count), uint32(libvirt.DomainVCPUGuest))
	})
}
