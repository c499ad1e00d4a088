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
	network, err := libvirt.NewNetwork(ctx, "network", &libvirt.NetworkArgs{
		Addresses: pulumi.StringArray{pulumi.String("10.17.3.0/24")},
	})
	if err != nil {
		return err
	}
	vm, err := libvirt.NewVirtualMachine(ctx, "vm", &libvirt.VirtualMachineArgs{
		Image:    pulumi.String(config.Require(ctx, "image")),
		Memory:   pulumi.String("512MiB"),
		DiskSize: pulumi.String("10GiB"),
		Pool:     pool.Name,
		Network:  network.Name,
	})
	if err != nil {
		return err
	}
	ctx.Export("address", vm.IpAddress)
	return nil
}
