name: multi-host
description: Spreads two VMs over two hypervisors, and moves them live when one is drained.
runtime: yaml

# First name the hosts:
#   pulumi config set --path libvirt-native:hosts.east.uri qemu+ssh://east/system
#   pulumi config set --path libvirt-native:hosts.west.uri qemu+ssh://west/system
# To empty one of them:
#   pulumi config set --path libvirt-native:hosts.east.drain true

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin

config:
  image:
    type: string
  running:
    type: boolean
    default: true

resources:
  # A VM that can be on either host needs a pool and a network of the same names on both.
  east-pool:
    type: libvirt-native:Pool
    properties: { host: east, name: fleet }
  west-pool:
    type: libvirt-native:Pool
    properties: { host: west, name: fleet }
  east-network:
    type: libvirt-native:Network
    properties: { host: east, name: fleet, addresses: [10.17.4.0/24] }
  west-network:
    type: libvirt-native:Network
    properties: { host: west, name: fleet, addresses: [10.17.5.0/24] }

  one:
    type: libvirt-native:VirtualMachine
    options:
      dependsOn: ["${east-pool}", "${west-pool}", "${east-network}", "${west-network}"]
    properties:
      image: ${image}
      diskSize: 10GiB
      memory: 512MiB
      pool: fleet
      network: fleet
      running: ${running}
      placement: { spreadGroup: web }
      restartGroup: web
      migration: { tls: false }
  two:
    type: libvirt-native:VirtualMachine
    options:
      dependsOn: ["${east-pool}", "${west-pool}", "${east-network}", "${west-network}"]
    properties:
      image: ${image}
      diskSize: 10GiB
      memory: 512MiB
      pool: fleet
      network: fleet
      running: ${running}
      placement: { spreadGroup: web }
      restartGroup: web
      migration: { tls: false }

outputs:
  hosts: ["${one.host}", "${two.host}"]
  addresses: ["${one.ipAddress}", "${two.ipAddress}"]
