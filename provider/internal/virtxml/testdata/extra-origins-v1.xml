<domain type='qemu'>
  <name>vm</name>
  <metadata>
    <extra:origins xmlns:extra="https://github.com/libvirt-native/pulumi-libvirt-native/domain/extra-xml">
      <extra:added>&lt;devices&gt;&lt;disk&gt;&lt;target dev="vdc"/&gt;&lt;/disk&gt;&lt;/devices&gt;</extra:added>
      <extra:found>&lt;devices&gt;&lt;disk&gt;&lt;target dev="vdb"/&gt;&lt;driver io="native"/&gt;&lt;/disk&gt;&lt;/devices&gt;</extra:found>
    </extra:origins>
  </metadata>
  <os><type arch='x86_64' machine='pc'>hvm</type></os>
  <devices>
    <disk type='file' device='disk'><driver type='raw' io='threads'/><source file='/srv/theirs'/><target dev='vdb' bus='virtio'/></disk>
    <disk type='file' device='disk'><source file='/srv/ours'/><target dev='vdc' bus='virtio'/></disk>
  </devices>
</domain>
