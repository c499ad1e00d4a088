package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	libvirt "github.com/libvirt-native/pulumi-libvirt-native/sdk/go/libvirtnative"
	"github.com/libvirt-native/pulumi-libvirt-native/sdk/go/libvirtnative/lb"
)

func main() {
	pulumi.Run(defineVM)
}

func defineVM(ctx *pulumi.Context) error {
	pool, err := libvirt.NewPool(ctx, "pool", nil)
	if err != nil {
		return err
	}
	disk, err := libvirt.NewVolume(ctx, "disk", &libvirt.VolumeArgs{Pool: pool.Name, Size: pulumi.String("64MiB")})
	if err != nil {
		return err
	}
	vm, err := libvirt.NewDomain(ctx, "vm", &libvirt.DomainArgs{
		Running: pulumi.Bool(false),
		Vcpus:   pulumi.Int(2),
		Cpu:     libvirt.DomainCpuArgs{Sockets: pulumi.Int(1), Cores: pulumi.Int(2), Threads: pulumi.Int(1)},
		Disks: libvirt.DomainDiskArray{
			libvirt.DomainDiskArgs{VolumeId: disk.ID(), Device: libvirt.DiskDeviceDisk, Serial: pulumi.String("installed")},
		},
	})
	if err != nil {
		return err
	}
	ctx.Export("stopped", vm.State.ApplyT(func(state libvirt.PowerState) bool { return state == libvirt.PowerStateShutoff }))
	ctx.Export("hostname", libvirt.GetHostOutput(ctx).Hostname())
	ctx.Export("algorithm", lb.AlgorithmLeastConnections)
	return nil
}
