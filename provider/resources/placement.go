package resources

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// Placement is part of every state. It says on which hypervisor the object was last seen.
type Placement struct {
	Host *host.Identity `pulumi:"__host,optional"`
}

func (p *Placement) placement() *Placement { return p }

func currentPlacement(ctx context.Context) (Placement, error) {
	config := configOf(ctx)
	unlock, err := config.host.Lock(ctx, "the host's identity")
	if err != nil {
		return Placement{}, err
	}
	defer unlock()
	if config.identity == nil {
		identity, err := config.host.Identify(ctx)
		if err != nil {
			return Placement{}, err
		}
		config.identity = &identity
	}
	return Placement{Host: config.identity}, nil
}

func (p *Placement) differs(ctx context.Context) (bool, error) {
	here, err := currentPlacement(ctx)
	return err == nil && p.Host != nil && *p.Host != *here.Host, err
}

// checkAbsence decides whether an object that the daemon does not have was deleted, or is on another hypervisor.
func (p *Placement) checkAbsence(ctx context.Context) error {
	here, err := currentPlacement(ctx)
	if err != nil || p.Host == nil {
		return err
	}
	switch p.Host.Shared(*here.Host) {
	case host.IdentitySigns:
		return nil
	case host.IdentitySigns - 1:
		infer.GetLogger(ctx).Warningf("the resource is not at %s, so it counts as deleted; the URI, the host's name or its UUID has "+
			"changed since it was last seen on %s, so if this is another hypervisor, it is still there", hostOf(ctx).URI(), p.Host.Hostname)
		return nil
	default:
		return fmt.Errorf("the resource is not at %s, which seems to be another hypervisor (%s, UUID %s) than the one that it was last "+
			"seen on (%s, UUID %s); point the provider's uri at that one, or if it is gone for good, run `pulumi state delete`",
			hostOf(ctx).URI(), here.Host.Hostname, here.Host.UUID, p.Host.Hostname, p.Host.UUID)
	}
}
