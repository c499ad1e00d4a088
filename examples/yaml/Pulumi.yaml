name: vm-yaml
description: Boots a VM from a disk image and exports its address.
runtime: yaml

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin

config:
  image:
    type: string

resources:
  pool:
    type: libvirt-native:Pool
  base:
    type: libvirt-native:Volume
    properties:
      pool: ${pool.name}
      source: ${image}
  disk:
    type: libvirt-native:Volume
    properties:
      pool: ${pool.name}
      backingVolumeId: ${base.id}
      size: 10GiB
  network:
    type: libvirt-native:Network
    properties:
      addresses: [10.17.3.0/24]
  vm:
    type: libvirt-native:Domain
    properties:
      memory: 512MiB
      disks:
        - volumeId: ${disk.id}
      interfaces:
        - network: ${network.name}
          waitForLease: true

outputs:
  address: ${vm.ipAddress}
