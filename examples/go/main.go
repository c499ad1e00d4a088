// This program boots a VM from a disk image and exports its address.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	libvirt "github.com/libvirt-native/pulumi-libvirt-native/sdk/go/libvirtnative"
)

func main() {
	pulumi.Run(bootVM)
}

func bootVM(ctx *pulumi.Context) error {
	pool, err := libvirt.NewPool(ctx, "pool", nil)
	if err != nil {
		return err
	}
	base, err := libvirt.NewVolume(ctx, "base", &libvirt.VolumeArgs{
		Pool:   pool.Name,
		Source: pulumi.String(config.Require(ctx, "image")),
	})
	if err != nil {
		return err
	}
	disk, err := libvirt.NewVolume(ctx, "disk", &libvirt.VolumeArgs{
		Pool:            pool.Name,
		BackingVolumeId: base.ID(),
		Size:            pulumi.String("10GiB"),
	})
	if err != nil {
		return err
	}
	network, err := libvirt.NewNetwork(ctx, "network", &libvirt.NetworkArgs{
		Addresses: pulumi.StringArray{pulumi.String("10.17.3.0/24")},
	})
	if err != nil {
		return err
	}
	vm, err := libvirt.NewDomain(ctx, "vm", &libvirt.DomainArgs{
		Memory: pulumi.String("512MiB"),
		Disks:  libvirt.DomainDiskArray{libvirt.DomainDiskArgs{VolumeId: disk.ID()}},
		Interfaces: libvirt.DomainInterfaceArray{
			libvirt.DomainInterfaceArgs{Network: network.Name, WaitForLease: pulumi.Bool(true)},
		},
	})
	if err != nil {
		return err
	}
	ctx.Export("address", vm.IpAddress)
	return nil
}
