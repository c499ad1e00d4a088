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
		spec.PoolDir:     {nil, "<path>/var/lib/libvirt/images/p</path>"},
		spec.PoolFS:      {&spec.PoolSource{Devices: []spec.HostPath{"/dev/x"}, Format: "xfs"}, `<format type="xfs">`},
		spec.PoolNetFS:   {&spec.PoolSource{Hosts: one, Dir: "/export"}, `<dir path="/export">`},
		spec.PoolLogical: {&spec.PoolSource{Name: "vg", Devices: []spec.HostPath{"/dev/x", "/dev/y"}}, "<path>/dev/vg</path>"},
		spec.PoolZFS:     {&spec.PoolSource{Name: "tank/vms"}, "<path>/dev/zvol/tank/vms</path>"},
		spec.PoolISCSI: {
			&spec.PoolSource{
				Hosts: one, Target: "iqn.2020-01.invalid:t", Initiator: "iqn.2020-01.invalid:i",
				Auth: &spec.PoolAuth{Username: "u", SecretID: "chap"},
			},
			`<secret usage="chap">`,
		},
		spec.PoolRBD: {&spec.PoolSource{Hosts: two, Name: "vms", Auth: &spec.PoolAuth{Username: "u", SecretID: secret}}, `<auth type="ceph"`},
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
		spec.PoolNetFS:   {spec.KiB, 0, "/var/lib/libvirt/images/p/v"},
		spec.PoolLogical: {spec.MiB, spec.MiB, ""},
		spec.PoolZFS:     {spec.MiB, 0, "/dev/zvol/store/v"},
		spec.PoolRBD:     {spec.MiB, 0, "store/v"},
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
		{spec.PoolISCSI, raw, Blank, "import it as p/NAME"},
		{spec.PoolLogical, qcow2, Blank, "format: the logical pool"},
		{spec.PoolLogical, qcow2, Uploaded, "cloneOf, which converts it"},
		{spec.PoolLogical, VolumeFile{Backing: &raw}, Blank, "backingVolumeId:"},
		{spec.PoolLogical, VolumeFile{Format: spec.FormatRaw}, Uploaded, "set size"},
		{spec.PoolZFS, qcow2, Uploaded, "qemu-img convert"},
		{spec.PoolZFS, raw, Cloned, "cloneOf:"},
		{spec.PoolRBD, raw, Uploaded, "cannot upload"},
	} {
		_, err := backendOfType(c.kind).Fit(c.file, c.content)
		assert.ErrorContains(t, err, c.refusal)
	}
}
