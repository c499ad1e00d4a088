"""Boots a VM from a disk image and exports its address."""

import pulumi
import pulumi_libvirt_native as libvirt

pool = libvirt.Pool("pool")

base = libvirt.Volume("base", pool=pool.name, source=pulumi.Config().require("image"))

disk = libvirt.Volume("disk", pool=pool.name, backing_volume_id=base.id, size="10GiB")

network = libvirt.Network("network", addresses=["10.17.3.0/24"])

vm = libvirt.Domain(
    "vm",
    memory="512MiB",
    disks=[{"volume_id": disk.id}],
    interfaces=[{"network": network.name, "wait_for_lease": True}],
)

pulumi.export("address", vm.ip_address)
