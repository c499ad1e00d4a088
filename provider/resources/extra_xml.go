package resources

import (
	"context"
	"errors"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// libvirt accepts a definition with elements that it does not know, and drops them. So each definition with a fragment
// is read back.

func checkDomainExtra(ctx context.Context, domain host.Domain, extra spec.ExtraXML) error {
	if extra == "" {
		return nil
	}
	saved, err := domain.Saved(ctx)
	if err != nil {
		return err
	}
	return virtxml.CheckExtraKept(saved, extra)
}

// defineWithExtra saves an edit, and takes it back if libvirt has dropped part of the fragment.
func (u *domainUpdate) defineWithExtra(ctx context.Context, edit *virtxml.DomainEdit) error {
	if err := u.define(ctx, edit.Def, edit.Record); err != nil {
		return err
	}
	if dropped := virtxml.CheckExtraKept(u.saved, u.want.ExtraXML); dropped != nil {
		return errors.Join(dropped, u.define(ctx, u.before.saved, u.before.record))
	}
	u.defined = true
	return nil
}

// checkExtra saves the earlier definition again if libvirt has dropped part of the fragment.
func (u networkUpdate) checkExtra(ctx context.Context, before *libvirtxml.Network) error {
	if u.next.ExtraXML == "" {
		return nil
	}
	saved, err := u.host.NetworkDefinition(ctx, u.network)
	if err != nil {
		return err
	}
	dropped := virtxml.CheckExtraKept(saved, u.next.ExtraXML)
	if dropped != nil {
		_, err = u.host.DefineNetwork(ctx, before)
	}
	return errors.Join(dropped, err)
}

// checkPoolExtra follows the start, which replaces a pool's permissions with those that its directory really has.
func checkPoolExtra(ctx context.Context, pool libvirt.StoragePool, extra spec.ExtraXML) error {
	if extra == "" {
		return nil
	}
	saved, err := hostOf(ctx).PoolDefinition(ctx, pool)
	if err != nil {
		return err
	}
	return virtxml.CheckExtraKept(saved, extra)
}

// warnOfUnseenVolumeExtra only warns. libvirt describes a volume by looking at it, which does not show all that made it.
func warnOfUnseenVolumeExtra(ctx context.Context, volume libvirt.StorageVol, extra spec.ExtraXML) {
	if extra == "" {
		return
	}
	found, err := hostOf(ctx).VolumeDefinition(ctx, volume)
	if err == nil {
		err = virtxml.CheckExtraKept(found, extra)
	}
	if err != nil {
		infer.GetLogger(ctx).Warningf("volume %q is made, but may lack a setting: %v", volume.Name, err)
	}
}
