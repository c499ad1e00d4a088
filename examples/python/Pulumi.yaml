name: vm-python
description: Boots a VM from a disk image and exports its address.
runtime:
  name: python
  options:
    virtualenv: venv

# The plugin that `make build` writes.
plugins:
  providers:
    - name: libvirt-native
      path: ../../bin
