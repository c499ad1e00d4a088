name: vm-typescript
description: Boots a VM from a disk image and exports its address.
runtime: nodejs

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin
