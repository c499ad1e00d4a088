import pulumi
import pulumi_libvirt_native as libvirt
from pulumi_libvirt_native import lb

pool = libvirt.Pool("pool")
disk = libvirt.Volume("disk", pool=pool.name, size="64MiB")
vm = libvirt.Domain(
    "vm",
    running=False,
    vcpus=2,
    cpu=libvirt.DomainCpuArgs(sockets=1, cores=2, threads=1),
    disks=[{"volume_id": disk.id, "device": libvirt.DiskDevice.DISK, "serial": "installed"}],
)

pulumi.export("stopped", vm.state.apply(lambda state: state is libvirt.PowerState.SHUTOFF))
pulumi.export("hostname", libvirt.get_host_output().hostname)
pulumi.export("algorithm", lb.Algorithm.LEAST_CONNECTIONS)
