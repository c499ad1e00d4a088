name: vm-cluster
description: Three nodes with fixed addresses and data disks, which share a token and restart one at a time.
runtime: nodejs

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin
