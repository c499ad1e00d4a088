"""Boots a VM from a disk image and exports its address."""

import pulumi
import pulumi_libvirt_native as libvirt

pool = libvirt.Pool("pool")
network = libvirt.Network("network", addresses=["10.17.3.0/24"])

vm = libvirt.VirtualMachine(
    "vm",
    image=pulumi.Config().require("image"),
    memory="512MiB",
    disk_size="10GiB",
    pool=pool.name,
    network=network.name,
)

pulumi.export("address", vm.ip_address)
