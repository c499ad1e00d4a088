import * as pulumi from "@pulumi/pulumi";
import * as libvirt from "@pulumi/libvirt-native";

const pool = new libvirt.Pool("pool");
const network = new libvirt.Network("network", { addresses: ["10.17.3.0/24"] });

const vm = new libvirt.VirtualMachine("vm", {
    image: new pulumi.Config().require("image"),
    memory: "512MiB",
    diskSize: "10GiB",
    pool: pool.name,
    network: network.name,
});

export const address = vm.ipAddress;
