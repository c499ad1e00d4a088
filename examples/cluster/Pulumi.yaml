name: vm-cluster
description: Three nodes with fixed addresses that restart one at a time.
runtime: nodejs

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin
