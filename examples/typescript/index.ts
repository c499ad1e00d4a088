import * as pulumi from "@pulumi/pulumi";
import * as libvirt from "@pulumi/libvirt-native";

const pool = new libvirt.Pool("pool");

const base = new libvirt.Volume("base", {
    pool: pool.name,
    source: new pulumi.Config().require("image"),
});

const disk = new libvirt.Volume("disk", {
    pool: pool.name,
    backingVolumeId: base.id,
    size: "10GiB",
});

const network = new libvirt.Network("network", { addresses: ["10.17.3.0/24"] });

const vm = new libvirt.Domain("vm", {
    memory: "512MiB",
    disks: [{ volumeId: disk.id }],
    interfaces: [{ network: network.name, waitForLease: true }],
});

export const address = vm.ipAddress;
