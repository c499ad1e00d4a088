<domain type="qemu">
  <name>db</name>
  <metadata>
    <pulumi:domain xmlns:pulumi="https://github.com/libvirt-native/pulumi-libvirt-native/domain" version="1" unfinished="true" sharedMemory="true">
      <tag key="role" value="db"/>
      <disk target="vda" source="/srv/vms/root" volume="/srv/vms/root"/>
      <seed target="vdb" source="/srv/vms/seed.iso"/>
      <interface mac="52:54:00:aa:bb:cc" name="lan" network="net" networkInput="11111111-2222-4333-8444-555555555555"/>
      <device>filesystem code</device>
      <device>graphics vnc</device>
      <entry network="net" mac="52:54:00:aa:bb:cc" ip="10.17.9.10" hostname="db"/>
      <retiredNvram build="0a1b2c3d" path="/var/lib/libvirt/qemu/nvram/db_VARS.fd" implicit="true"/>
      <staleLease>1790000000</staleLease>
      <pending key="memory" value="0a1b2c3d"/>
    </pulumi:domain>
  </metadata>
</domain>
