name: vm-data-disk
description: A data disk that outlives its VM.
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
      addresses: [10.17.5.0/24]

  # Another image rebuilds the system disk, and leaves the data alone.
  vm:
    type: libvirt-native:VirtualMachine
    properties:
      image: ${image}
      allowReplace: true
      memory: 512MiB
      pool: ${pool.name}
      network: ${network.name}

  data:
    type: libvirt-native:Volume
    properties:
      pool: ${pool.name}
      size: 50GiB
    options:
      retainOnDelete: true # Even `pulumi destroy` leaves the file.

  # A udev guest finds the disk at /dev/disk/by-id/virtio-data.
  attachment:
    type: libvirt-native:VolumeAttachment
    properties:
      domainId: ${vm.domainId}
      volumeId: ${data.id}
      serial: data

outputs:
  address: ${vm.ipAddress}
  dataPath: ${data.path}
