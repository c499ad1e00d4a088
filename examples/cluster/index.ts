import * as pulumi from "@pulumi/pulumi";
import * as libvirt from "@pulumi/libvirt-native";

const config = new pulumi.Config();

const pool = new libvirt.Pool("pool");
const base = new libvirt.Volume("base", { pool: pool.name, source: config.require("image") });

// The nodes find each other as node1.cluster.internal and so on.
const network = new libvirt.Network("network", {
    addresses: ["10.17.4.0/24"],
    domain: "cluster.internal",
    dhcp: { ranges: [{ start: "10.17.4.100", end: "10.17.4.254" }] },
});

function node(name: string, address: string): libvirt.Domain {
    const disk = new libvirt.Volume(`${name}-disk`, { pool: pool.name, backingVolumeId: base.id, size: "20GiB" });
    const seed = new libvirt.CloudInitDisk(`${name}-seed`, { pool: pool.name, hostname: name, userData: config.get("userData") });
    return new libvirt.Domain(name, {
        // Up to maxVcpus and maxMemory, the nodes grow while they run.
        vcpus: config.getNumber("vcpus") ?? 1,
        maxVcpus: 4,
        memory: config.get("memory") ?? "1GiB",
        maxMemory: config.get("maxMemory") ?? "4GiB",
        disks: [{ volumeId: disk.id }],
        cloudInit: seed.id,
        interfaces: [{ network: network.name, addresses: [address], hostname: name, waitForLease: true }],
        // An edit that needs a restart stops the next node only when the last one has its address again.
        restartGroup: "cluster",
    });
}

export const addresses = [1, 2, 3].map((n) => node(`node${n}`, `10.17.4.${10 + n}`).ipAddress);
