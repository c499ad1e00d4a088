# The examples in docs/reference. A page shows the first entry of its type, up to the next blank line.
# TestDocsYAMLPreviews previews the pages' text as one program.
resources:
  pool:
    type: libvirt-native:Pool
    properties:
      path: /srv/vms

  root:
    type: libvirt-native:Volume
    properties:
      pool: ${pool.name}
      source: /srv/images/debian-12.qcow2
      size: 20GiB

  seed:
    type: libvirt-native:CloudInitDisk
    properties:
      pool: ${pool.name}
      hostname: web
      userData: |
        #cloud-config
        packages: [nginx, qemu-guest-agent]

  ignition:
    type: libvirt-native:IgnitionDisk
    properties:
      pool: ${pool.name}
      content: '{"ignition": {"version": "3.4.0"}}'

  network:
    type: libvirt-native:Network
    properties:
      addresses: [10.17.3.0/24]
      domain: lab.internal
      dns:
        hosts: [{ ip: 10.17.3.1, hostnames: [gateway.lab.internal] }]

  noTelnet:
    type: libvirt-native:NetworkFilter
    properties:
      rules:
        - { action: drop, direction: in, protocol: tcp, destinationPort: "23" }

  vm:
    type: libvirt-native:Domain
    properties:
      vcpus: 2
      memory: 2GiB
      maxMemory: 8GiB
      disks: [{ volumeId: "${root.id}" }]
      cloudInit: ${seed.id}
      interfaces: [{ network: "${network.name}", waitForLease: true }]

  web:
    type: libvirt-native:VirtualMachine
    properties:
      image: /srv/images/debian-12.qcow2
      diskSize: 20GiB
      memory: 2GiB
      network: ${network.name}

  motd:
    type: libvirt-native:guest:File
    properties:
      domainId: ${vm.id}
      path: /etc/motd
      content: "Managed by Pulumi\n"

  token:
    type: libvirt-native:guest:Command
    properties:
      domainId: ${vm.id}
      create: head -c 24 /dev/urandom | base64
    options:
      additionalSecretOutputs: [stdout]

  rootKeys:
    type: libvirt-native:guest:AuthorizedKeys
    properties:
      domainId: ${vm.id}
      user: root
      keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA admin]

  srv:
    type: libvirt-native:guest:FileSystem
    properties:
      domainId: ${vm.id}
      serial: data
      mount: /srv

  beforeUpgrade:
    type: libvirt-native:Snapshot
    properties:
      domainId: ${vm.id}
      description: Before the upgrade

  backup:
    type: libvirt-native:Backup
    properties:
      domainId: ${vm.id}
      pool: ${pool.name}
      triggers: [before-release-2]

  cephSecret:
    type: libvirt-native:Secret
    properties:
      usage: ceph
      valueBase64: ${cephKey}

  data:
    type: libvirt-native:Volume
    properties: { pool: "${pool.name}", size: 100GiB }
  attachment:
    type: libvirt-native:VolumeAttachment
    properties:
      domainId: ${vm.id}
      volumeId: ${data.id}
      serial: data

  printer:
    type: libvirt-native:DhcpReservation
    properties:
      network: default
      ip: 192.168.122.50
      mac: "52:54:00:12:34:56"

  registry:
    type: libvirt-native:DnsRecord
    properties:
      network: default
      ip: 192.168.122.60
      hostnames: [registry.internal]

  balancer:
    type: libvirt-native:lb:LoadBalancer
    properties:
      domainId: ${vm.id}

  servers:
    type: libvirt-native:lb:Pool
    properties:
      loadBalancerId: ${balancer.id}
      protocol: http
      algorithm: leastConnections

  listener:
    type: libvirt-native:lb:Listener
    properties:
      loadBalancerId: ${balancer.id}
      protocol: http
      port: 8080
      defaultPoolId: ${servers.id}

  member:
    type: libvirt-native:lb:Member
    properties:
      poolId: ${servers.id}
      address: ${web.ipAddress}
      port: 80
      waitForHealthy: true

  monitor:
    type: libvirt-native:lb:Monitor
    properties:
      poolId: ${servers.id}
      type: http
      path: /healthz

  placement:
    type: libvirt-native:Placement
    properties:
      memory: 1GiB
      spreadGroup: web

variables:
  eastMemory:
    fn::invoke:
      function: libvirt-native:getNamedHost
      arguments: { host: east }
      return: memoryBytes

  hostCpus:
    fn::invoke:
      function: libvirt-native:getHost
      return: cpus

  gpus:
    fn::invoke:
      function: libvirt-native:getNodeDevices
      arguments: { capability: pci, vendorId: "0x10de" }
      return: devices

  databaseState:
    fn::invoke:
      function: libvirt-native:getDomain
      arguments: { name: database }
      return: state

  bridge:
    fn::invoke:
      function: libvirt-native:getNetwork
      arguments: { name: default }
      return: bridgeName

  freeBytes:
    fn::invoke:
      function: libvirt-native:getPool
      arguments: { name: default }
      return: availableBytes

  baseId:
    fn::invoke:
      function: libvirt-native:getVolume
      arguments: { pool: default, name: base.qcow2 }
      return: id

  webServers:
    fn::invoke:
      function: libvirt-native:getDomains
      arguments: { name: web-* }
      return: domains

  allNetworks:
    fn::invoke:
      function: libvirt-native:getNetworks
      return: networks

  allPools:
    fn::invoke:
      function: libvirt-native:getPools
      return: pools

  installers:
    fn::invoke:
      function: libvirt-native:getVolumes
      arguments: { pool: default, name: "*.iso" }
      return: volumes
