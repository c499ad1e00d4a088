name: vm-go
description: Boots a VM from a disk image and exports its address.
runtime: go

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin
