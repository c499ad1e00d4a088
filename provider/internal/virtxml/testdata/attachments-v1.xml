<domain type="qemu">
  <name>db</name>
  <metadata>
    <pulumi-attachments:attachments xmlns:pulumi-attachments="https://github.com/libvirt-native/pulumi-libvirt-native/attachments">
      <disk target="vdb" source="/srv/vms/data" volume="/srv/vms/data" alias="ua-pulumi-attachment-0a1b2c3d4e5f-ABCDEFGH"/>
    </pulumi-attachments:attachments>
  </metadata>
</domain>
