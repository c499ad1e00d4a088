name: vm-uefi-tpm
description: A VM with UEFI, Secure Boot and a TPM 2.0. The host needs OVMF and swtpm.
runtime: yaml

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin

config:
  # A URL or a path. The image must have a signed UEFI boot loader.
  image:
    type: string
  # Changing it restarts the VM, which keeps its UEFI variables and its TPM.
  memory:
    type: string
    default: 4GiB
  # A guest that sits in the firmware ignores the power button. These two let a restart go ahead all the same.
  shutdownTimeout:
    type: string
    default: 2m
  forceStop:
    type: boolean
    default: false

resources:
  pool:
    type: libvirt-native:Pool
  disk:
    type: libvirt-native:Volume
    properties:
      pool: ${pool.name}
      source: ${image}
      size: 64GiB
  network:
    type: libvirt-native:Network
    properties:
      addresses: [10.17.9.0/24]
  vm:
    type: libvirt-native:Domain
    properties:
      memory: ${memory}
      firmware:
        type: uefi
        secureBoot: true
      tpm:
        version: "2.0"
      disks:
        - volumeId: ${disk.id}
      interfaces:
        - network: ${network.name}
      shutdownTimeout: ${shutdownTimeout}
      forceStop: ${forceStop}

outputs:
  name: ${vm.name}
  nvram: ${vm.nvramPath}
