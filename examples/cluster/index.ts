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

const nodes = [1, 2, 3].map(
    (n) =>
        new libvirt.VirtualMachine(`node${n}`, {
            pool: pool.name,
            baseVolumeId: base.id,
            diskSize: "20GiB",
            // Up to maxVcpus and maxMemory, the nodes grow while they run.
            vcpus: config.getNumber("vcpus") ?? 1,
            maxVcpus: 4,
            memory: config.get("memory") ?? "1GiB",
            maxMemory: config.get("maxMemory") ?? "4GiB",
            interfaces: [{ network: network.name, addresses: [`10.17.4.${10 + n}`], hostname: `node${n}` }],
            // The data outlasts a new image.
            dataDisks: [{ name: "data", size: config.get("dataSize") ?? "10GiB", mount: "/var/lib/cluster" }],
            // With the agent, keys and disks change without a restart, and the program can reach into the guests.
            agent: true,
            sshKeys: config.getObject<string[]>("sshKeys"),
            userData: config.get("userData"),
            // An edit that needs a restart stops the next node only when the last one is back.
            restartGroup: "cluster",
        }),
);
const [first, ...others] = nodes;

// The first node makes the token that the others join with. Put your cluster's own command here.
const token = new libvirt.guest.Command(
    "token",
    {
        domainId: first.domainId,
        dir: "/var/lib/cluster",
        create: "umask 077; [ -s token ] || head -c 24 /dev/urandom | base64 >token; cat token",
    },
    { additionalSecretOutputs: ["stdout"] },
);

others.forEach((node, i) => {
    new libvirt.guest.File(`node${i + 2}-token`, {
        domainId: node.domainId,
        path: "/var/lib/cluster/token",
        content: pulumi.interpolate`${token.stdout}\n`,
    });
});

export const addresses = nodes.map((node) => node.ipAddress);
export const ssh = nodes.map((node) => node.sshCommand);
