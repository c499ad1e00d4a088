import * as libvirt from "@pulumi/libvirt-native";
import * as lb from "@pulumi/libvirt-native/lb";

const pool = new libvirt.Pool("pool");
const disk = new libvirt.Volume("disk", { pool: pool.name, size: "64MiB" });
const vm = new libvirt.Domain("vm", {
    running: false,
    vcpus: 2,
    cpu: { sockets: 1, cores: 2, threads: 1 },
    disks: [{ volumeId: disk.id, device: libvirt.DiskDevice.Disk, serial: "installed" }],
});

export const stopped = vm.state.apply((state) => state === libvirt.PowerState.Shutoff);
export const hostname = libvirt.getHostOutput().hostname;
export const algorithm = lb.Algorithm.LeastConnections;
