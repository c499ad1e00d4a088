name: vm-load-balancer
description: Two web VMs behind HAProxy.
runtime: yaml

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin

config:
  image: # a Debian or Ubuntu cloud image, for the balancer
    type: string
  webImage: # may be the same
    type: string

variables:
  webUserData: |
    #cloud-config
    packages: [nginx]
    runcmd:
      - hostname >/var/www/html/index.html

resources:
  pool:
    type: libvirt-native:Pool
  network:
    type: libvirt-native:Network
    properties:
      addresses: [10.17.6.0/24]
  webBase:
    type: libvirt-native:Volume
    properties:
      pool: ${pool.name}
      source: ${webImage}

  web1:
    type: libvirt-native:VirtualMachine
    properties: { baseVolumeId: "${webBase.id}", memory: 512MiB, pool: "${pool.name}", network: "${network.name}", userData: "${webUserData}" }
  web2:
    type: libvirt-native:VirtualMachine
    properties: { baseVolumeId: "${webBase.id}", memory: 512MiB, pool: "${pool.name}", network: "${network.name}", userData: "${webUserData}" }
  front:
    type: libvirt-native:VirtualMachine
    properties:
      image: ${image}
      memory: 512MiB
      pool: ${pool.name}
      network: ${network.name}
      waitFor: { cloudInit: true }
      userData: |
        #cloud-config
        ssh_genkeytypes: [ed25519]
        runcmd:
          - command -v haproxy && command -v qemu-ga || { apt-get update && apt-get install -y haproxy qemu-guest-agent; }
          - systemctl start qemu-guest-agent

  balancer:
    type: libvirt-native:lb:LoadBalancer
    properties:
      domainId: ${front.domainId}
  servers:
    type: libvirt-native:lb:Pool
    properties:
      loadBalancerId: ${balancer.id}
      protocol: http
  listener:
    type: libvirt-native:lb:Listener
    properties:
      loadBalancerId: ${balancer.id}
      protocol: http
      port: 80
      defaultPoolId: ${servers.id}
  monitor:
    type: libvirt-native:lb:Monitor
    properties:
      poolId: ${servers.id}
      type: http
      timeout: 10s
  member1:
    type: libvirt-native:lb:Member
    properties: { poolId: "${servers.id}", address: "${web1.ipAddress}", port: 80, waitForHealthy: true }
  member2:
    type: libvirt-native:lb:Member
    properties: { poolId: "${servers.id}", address: "${web2.ipAddress}", port: 80, waitForHealthy: true }

outputs:
  url: http://${balancer.address}/
