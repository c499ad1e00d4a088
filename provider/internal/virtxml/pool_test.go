package virtxml

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func requireValidStorageXML(t *testing.T, schema, doc string) {
	t.Helper()
	if _, err := exec.LookPath("virt-xml-validate"); err != nil {
		t.Skip("the check against libvirt's schema needs virt-xml-validate")
	}
	file := filepath.Join(t.TempDir(), "object.xml")
	require.NoError(t, os.WriteFile(file, []byte(doc), 0o600))
	out, err := exec.CommandContext(t.Context(), "virt-xml-validate", file, schema).CombinedOutput()
	require.NoError(t, err, "%s\n%s", out, doc)
}

func TestPoolsOfEveryTypeAreValidAndReadBack(t *testing.T) {
	const secret = "6c1f7a52-0b0e-4d0c-9d55-0d6f2f9b7a11"
	one, two := []spec.PoolHost{{Name: "a.invalid"}}, []spec.PoolHost{{Name: "a.invalid", Port: 3300}, {Name: "2001:db8::1"}}
	for kind, c := range map[spec.PoolType]struct {
		source *spec.PoolSource
		shows  string
	}{
		spec.PoolDir:     {source: nil, shows: "<path>/var/lib/libvirt/images/p</path>"},
		spec.PoolFS:      {source: &spec.PoolSource{Devices: []spec.HostPath{"/dev/x"}, Format: "xfs"}, shows: `<format type="xfs">`},
		spec.PoolNetFS:   {source: &spec.PoolSource{Hosts: one, Dir: "/export"}, shows: `<dir path="/export">`},
		spec.PoolLogical: {source: &spec.PoolSource{Name: "vg", Devices: []spec.HostPath{"/dev/x", "/dev/y"}}, shows: "<path>/dev/vg</path>"},
		spec.PoolZFS:     {source: &spec.PoolSource{Name: "tank/vms"}, shows: "<path>/dev/zvol/tank/vms</path>"},
		spec.PoolISCSI: {
			source: &spec.PoolSource{
				Hosts: one, Target: "iqn.2020-01.invalid:t", Initiator: "iqn.2020-01.invalid:i",
				Auth: &spec.PoolAuth{Username: "u", SecretID: "chap"},
			},
			shows: `<secret usage="chap">`,
		},
		spec.PoolRBD: {
			source: &spec.PoolSource{Hosts: two, Name: "vms", Auth: &spec.PoolAuth{Username: "u", SecretID: secret}},
			shows:  `<auth type="ceph"`,
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			args := spec.PoolArgs{Name: "p", Type: kind, Source: c.source, Autostart: true}
			require.Empty(t, field.Validate(args, nil))
			doc, err := Pool(args).Marshal()
			require.NoError(t, err)
			assert.Contains(t, doc, c.shows)
			var parsed libvirtxml.StoragePool
			require.NoError(t, parsed.Unmarshal(doc))
			read := PoolArgs(&parsed, true)
			assert.Empty(t, change.Between(read, args, nil))
			assert.Empty(t, field.Validate(read, nil))
			requireValidStorageXML(t, "storagepool", doc)
		})
	}
}

func backendOfType(kind spec.PoolType) Backend {
	return BackendOf(Pool(spec.PoolArgs{Name: "p", Type: kind, Source: &spec.PoolSource{Name: "store"}}))
}

func TestVolumesSuitTheirBackend(t *testing.T) {
	for kind, want := range map[spec.PoolType]struct {
		capacity, allocation uint64
		key                  string
	}{
		spec.PoolNetFS:   {capacity: spec.KiB, allocation: 0, key: "/var/lib/libvirt/images/p/v"},
		spec.PoolLogical: {capacity: spec.MiB, allocation: spec.MiB, key: ""},
		spec.PoolZFS:     {capacity: spec.MiB, allocation: 0, key: "/dev/zvol/store/v"},
		spec.PoolRBD:     {capacity: spec.MiB, allocation: 0, key: "store/v"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			backend := backendOfType(kind)
			file, err := backend.Fit(VolumeFile{Name: "v", Format: spec.FormatISO, Capacity: spec.KiB}, Blank)
			require.NoError(t, err)
			definition := Volume(file)
			assert.Equal(t, want.capacity, definition.Capacity.Value)
			assert.Equal(t, want.allocation, definition.Allocation.Value)
			assert.Equal(t, "raw", definition.Target.Format.Type)
			assert.Equal(t, want.key, backend.Key("v"))
			doc, err := definition.Marshal()
			require.NoError(t, err)
			requireValidStorageXML(t, "storagevol", doc)
		})
	}
}

func TestBackendsRefuseWhatTheyCannotHold(t *testing.T) {
	raw, qcow2 := VolumeFile{Format: spec.FormatRaw, Capacity: 1}, VolumeFile{Format: spec.FormatQCOW2, Capacity: 1}
	for _, c := range []struct {
		kind    spec.PoolType
		file    VolumeFile
		content Content
		refusal string
	}{
		{kind: spec.PoolISCSI, file: raw, content: Blank, refusal: "import it as p/NAME"},
		{kind: spec.PoolLogical, file: qcow2, content: Blank, refusal: "format: the logical pool"},
		{kind: spec.PoolLogical, file: qcow2, content: Uploaded, refusal: "cloneOf, which converts it"},
		{kind: spec.PoolLogical, file: VolumeFile{Backing: &raw}, content: Blank, refusal: "backingVolumeId:"},
		{kind: spec.PoolLogical, file: VolumeFile{Format: spec.FormatRaw}, content: Uploaded, refusal: "set size"},
		{kind: spec.PoolZFS, file: qcow2, content: Uploaded, refusal: "qemu-img convert"},
		{kind: spec.PoolZFS, file: raw, content: Cloned, refusal: "cloneOf:"},
		{kind: spec.PoolRBD, file: raw, content: Uploaded, refusal: "cannot upload"},
	} {
		_, err := backendOfType(c.kind).Fit(c.file, c.content)
		assert.ErrorContains(t, err, c.refusal)
	}
}
