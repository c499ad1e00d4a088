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
  network:
    type: libvirt-native:Network
    properties:
      addresses: [10.17.3.0/24]
  vm:
    type: libvirt-native:VirtualMachine
    properties:
      image: ${image}
      memory: 512MiB
      diskSize: 10GiB
      pool: ${pool.name}
      network: ${network.name}

outputs:
  address: ${vm.ipAddress}
