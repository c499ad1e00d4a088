name: multi-host
description: Puts a VM on each of two hypervisors, with one provider for each.
runtime: yaml

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin

config:
  eastUri:
    type: string
  westUri:
    type: string
  image:
    type: string
  running:
    type: boolean
    default: true
  # A resource that names no provider fails, instead of landing on this machine.
  pulumi:disable-default-providers:
    value: [libvirt-native]

resources:
  east:
    type: pulumi:providers:libvirt-native
    properties:
      uri: ${eastUri}
  west:
    type: pulumi:providers:libvirt-native
    properties:
      uri: ${westUri}

  east-pool:
    type: libvirt-native:Pool
    options: { provider: "${east}" }
  east-disk:
    type: libvirt-native:Volume
    options: { provider: "${east}" }
    properties:
      pool: ${east-pool.name}
      source: ${image}
      size: 10GiB
  east-network:
    type: libvirt-native:Network
    options: { provider: "${east}" }
    properties:
      addresses: [10.17.4.0/24]
  east-vm:
    type: libvirt-native:Domain
    options: { provider: "${east}" }
    properties:
      memory: 512MiB
      running: ${running}
      disks:
        - volumeId: ${east-disk.id}
      interfaces:
        - network: ${east-network.name}
          waitForLease: true

  west-pool:
    type: libvirt-native:Pool
    options: { provider: "${west}" }
  west-disk:
    type: libvirt-native:Volume
    options: { provider: "${west}" }
    properties:
      pool: ${west-pool.name}
      source: ${image}
      size: 10GiB
  west-network:
    type: libvirt-native:Network
    options: { provider: "${west}" }
    properties:
      addresses: [10.17.5.0/24]
  west-vm:
    type: libvirt-native:Domain
    options: { provider: "${west}" }
    properties:
      memory: 512MiB
      running: ${running}
      disks:
        - volumeId: ${west-disk.id}
      interfaces:
        - network: ${west-network.name}
          waitForLease: true

outputs:
  eastAddresses: ${east-vm.ipAddresses}
  westAddresses: ${west-vm.ipAddresses}
