# scripts/dist runs this, once it has put the release's schema and SDK packages in $STAGE.
version: 2
project_name: pulumi-libvirt-native
dist: dist

builds:
  - main: ./provider/cmd/pulumi-resource-libvirt-native
    binary: pulumi-resource-libvirt-native
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    # The compiler's flags are those of `make build`, so that the two share Go's cache.
    env: [CGO_ENABLED=0]
    flags: ["-overlay={{ .Env.STAGE }}/overlay.json"]
    ldflags: ["-s -w -X github.com/libvirt-native/pulumi-libvirt-native/provider.Version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  # Pulumi asks for this name, and for a tar.gz on Windows too.
  - name_template: "{{ .Binary }}-v{{ .Version }}-{{ .Os }}-{{ .Arch }}"
    formats: [tar.gz]
    files: [LICENSE]

checksum:
  name_template: checksums.txt
  extra_files: &packages
    - glob: "{{ .Env.STAGE }}/packages/*"

snapshot:
  version_template: "{{ .Env.VERSION }}"

git:
  ignore_tags: ["sdk/*"]

release:
  prerelease: auto
  extra_files: *packages
