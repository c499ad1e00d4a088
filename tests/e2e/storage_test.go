package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestVolumesAreMadeGrownAndReplaced(t *testing.T) {
	t.Parallel()
	s, images := harness.NewStack(t), harness.NewDiskImages(t)
	s.DetectRaces()
	s.Set("pool", "Pool", props{})
	for name, inputs := range map[string]props{
		"blank":     {"size": "5GiB"},
		"raw":       {"size": "1MB", "format": "RAW", "name": "a <b> & 'ç'.img"},
		"base":      {"source": images.Qcow2, "name": "base"},
		"fetched":   {"source": images.URL + "/disk.gz", "checksum": images.GzipChecksum, "size": "8MiB"},
		"plain":     {"source": images.URL + "/disk.raw", "size": "3MiB"},
		"overlay":   {"backingVolumeId": "${base.id}", "size": "4MiB"},
		"clone":     {"cloneOf": "${overlay.id}", "size": "6MiB"},
		"converted": {"cloneOf": "${base.id}", "format": "raw"},
	} {
		inputs["pool"] = "${pool.name}"
		s.Set(name, "Volume", inputs)
	}
	s.Preview()
	s.Up()
	dir := s.Lab.Pool(t, s.ID("pool")).Target.Path
	assert.Equal(t, "/var/lib/libvirt/images/"+s.Output("pool", "name"), dir)
	assert.Regexp(t, `Autostart: +yes`, s.Lab.Virsh(t, "pool-info", s.ID("pool")))
	harness.AssertDisk(t, s, "blank", "qcow2", 5<<30, "")
	harness.AssertDisk(t, s, "raw", "raw", 977<<10, "")
	harness.AssertDisk(t, s, "base", "qcow2", 2<<20, images.Raw)
	harness.AssertDisk(t, s, "fetched", "qcow2", 8<<20, images.Raw)
	harness.AssertDisk(t, s, "plain", "raw", 3<<20, images.Raw)
	harness.AssertDisk(t, s, "overlay", "qcow2", 4<<20, images.Raw)
	harness.AssertDisk(t, s, "clone", "qcow2", 6<<20, images.Raw)
	harness.AssertDisk(t, s, "converted", "raw", 2<<20, images.Raw)
	assert.Equal(t, s.ID("base"), s.Lab.Volume(t, s.ID("overlay")).BackingStore.Path)
	assert.Nil(t, s.Lab.Volume(t, s.ID("clone")).BackingStore)
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()

	// Edits that would lose data fail at preview.
	s.Patch("blank", props{"size": "4GiB"})
	s.PreviewFails("cannot shrink from 5GiB to 4GiB")
	s.Patch("blank", props{"size": "5120 mib"})
	s.Patch("raw", props{"format": "qcow2"})
	s.PreviewFails("changing format replaces volume")

	// Edits in place, beside one allowed replacement under a fixed name and one that is asked for.
	converted := s.ID("converted")
	s.Patch("pool", props{"autostart": false})
	s.Patch("raw", props{"allowReplace": true})
	s.Patch("fetched", props{"source": images.URL + "/moved", "size": "16MiB"})
	s.Patch("plain", props{"size": "4MiB", "pool": "${pool.id}"})
	s.Patch("converted", props{"format": "qcow2"})
	r := s.Up(optup.Replace([]string{s.URN("converted")}))
	assert.Equal(t, map[string]string{
		"pool": "update", "raw": "replace", "fetched": "update", "plain": "update", "converted": "replace",
	}, r.Changes())
	assert.Regexp(t, `Autostart: +no`, s.Lab.Virsh(t, "pool-info", s.ID("pool")))
	harness.AssertDisk(t, s, "raw", "qcow2", 977<<10, "")
	harness.AssertDisk(t, s, "fetched", "qcow2", 16<<20, images.Raw)
	harness.AssertDisk(t, s, "plain", "raw", 4<<20, images.Raw)
	harness.AssertDisk(t, s, "converted", "qcow2", 2<<20, images.Raw)
	assert.NotContains(t, s.Lab.Exec(t, "ls", dir), filepath.Base(converted))

	// Drift shows, and up mends it.
	s.Lab.Exec(t, "rm", s.ID("raw"))
	s.Lab.Exec(t, "truncate", "--size=3M", s.ID("plain"))
	assert.Subset(t, s.Refresh().Changes(), map[string]string{"raw": "delete", "plain": "update"})
	assert.Equal(t, map[string]string{"raw": "create", "plain": "update"}, s.Up().Changes())
	harness.AssertDisk(t, s, "plain", "raw", 4<<20, images.Raw)

	// A stopped pool hides its volumes, which must not pass for their deletion.
	s.Lab.Virsh(t, "pool-destroy", s.ID("pool"))
	assert.Equal(t, map[string]string{"pool": "update"}, s.Up(optup.Refresh()).Changes())
	harness.AssertDisk(t, s, "overlay", "qcow2", 4<<20, images.Raw)

	// A new base takes its overlay and clones with it, but only if they allow that too.
	s.Patch("base", props{"source": images.Raw, "allowReplace": true})
	s.UpFails("would erase its data")
	harness.AssertDisk(t, s, "overlay", "qcow2", 4<<20, images.Raw)
	s.SetConfig("libvirt-native:allowReplace", true)
	assert.Subset(t, s.Up().Changes(), map[string]string{
		"base": "replace", "overlay": "replace", "clone": "replace", "converted": "replace",
	})
	assert.Equal(t, "raw", s.Lab.Volume(t, s.ID("overlay")).BackingStore.Format.Type)

	pool := s.ID("pool")
	s.Destroy()
	assert.NotContains(t, s.Lab.Virsh(t, "pool-list", "--all", "--uuid"), pool)
	s.Lab.Exec(t, "test", "!", "-e", dir)
}

func TestSeedKeepsItsSecretAndMovesOnEdit(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	s, scratch := harness.NewStack(t), t.TempDir()
	s.SetEnv("TMPDIR", scratch)
	pool, dir := harness.HandMadePool(t, s)
	userData := "#cloud-config\npassword: " + password + "\n"
	s.Set("seed", "CloudInitDisk", props{
		"name": "seed", "pool": pool, "userData": harness.Secret(userData), "hostname": "web", "networkConfig": "version: 2",
	})
	file := func(name string) string {
		return s.Lab.Exec(t, "bsdtar", "-xOf", s.Output("seed", "path"), name)
	}
	text := s.Preview().Text + s.Up().Text
	first := s.ID("seed")
	hash := strings.TrimPrefix(first, dir+"/seed-")
	assert.Equal(t, strings.TrimSpace(userData), file("user-data"))
	assert.Equal(t, "version: 2", file("network-config"))
	assert.YAMLEq(t, fmt.Sprintf("{instance-id: %q, local-hostname: web}", hash), file("meta-data"))
	refreshed := s.Refresh()
	assert.Empty(t, refreshed.Changes())

	s.Patch("seed", props{"userData": harness.Secret(userData + "timezone: UTC\n")})
	preview := s.Preview()
	require.Len(t, preview.Warnings, 1)
	assert.Contains(t, preview.Warnings[0], fmt.Sprintf("new SSH host keys; to prevent that, set instanceId to %q", hash))

	s.Patch("seed", props{"instanceId": hash})
	edited := s.Up()
	assert.Empty(t, edited.Warnings)
	assert.Subset(t, edited.Steps, []string{"create-replacement seed", "delete-replaced seed"})
	assert.Contains(t, file("user-data"), "timezone: UTC")
	assert.Contains(t, file("meta-data"), hash)
	assert.NotEqual(t, first, s.ID("seed"))
	assert.Equal(t, filepath.Base(s.ID("seed")), s.Lab.Exec(t, "ls", dir))
	assert.True(t, s.IsSecret("seed", "userData"))

	s.Patch("seed", props{"metaData": harness.Secret("a: *" + password)})
	refused := s.PreviewFails("is not valid YAML")

	assert.NotContains(t, text+refreshed.Text+preview.Text+edited.Text+refused.Text, password)
	for _, root := range []string{s.Dir, scratch} {
		require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			assert.False(t, bytes.Contains(content, []byte(password)), "%s holds the secret", path)
			return err
		}))
	}
}

func TestBadStorageInputsLeaveNothing(t *testing.T) {
	t.Parallel()
	s, images := harness.NewStack(t), harness.NewDiskImages(t)
	pool, dir := harness.HandMadePool(t, s)
	s.Lab.Exec(t, "cp", images.Raw, dir+"/taken") // libvirt has not seen it yet

	// A preview finds these without a daemon.
	s.Set("nowhere", "Provider", props{"uri": "qemu+unix:///system?socket=" + filepath.Join(s.Dir, "no-socket")})
	s.Set("bad", "Volume", props{"size": 20, "format": "qcow3", "checksum": "abc"}, harness.WithProvider("nowhere"))
	harness.AssertErrors(t, s.PreviewFails("20 has no unit"), `"qcow3" is not a disk format`, `as "sha256:HEX"`)
	s.Set("bad", "Volume", props{}, harness.WithProvider("nowhere"))
	s.PreviewFails("a blank volume needs a size")

	s.Set("bad", "Volume", props{"size": "1MiB"}, harness.WithProvider("nowhere"))
	messages := []string{"cannot reach libvirt"}
	for message, inputs := range map[string]props{
		`there is no pool "absent"`:          {"size": "1MiB", "pool": "absent"},
		"RESOURCE_NAME " + pool + "/taken":   {"size": "1MiB", "name": "taken"},
		"no such file":                       {"source": images.Raw + ".absent"},
		"404 Not Found":                      {"source": images.URL + "/absent"},
		"it is a web page":                   {"source": images.URL + "/"},
		"the download was cut off":           {"source": images.URL + "/cut"},
		"checksum mismatch":                  {"source": images.Raw, "checksum": images.GzipChecksum},
		"1MiB is smaller than the disk in":   {"source": images.Qcow2, "size": "1MiB"},
		"512KiB is smaller than the disk in": {"source": images.Raw, "size": "512KiB"},
		"the source is qcow2, not raw":       {"source": images.Qcow2, "format": "raw"},
		"backingVolumeId: no running pool":   {"backingVolumeId": dir + "/absent"},
	} {
		if inputs["pool"] == nil {
			inputs["pool"] = pool
		}
		s.Set(fmt.Sprint("volume", len(messages)), "Volume", inputs)
		messages = append(messages, message)
	}
	unbuildable := lab.UniqueName("unbuildable")
	s.Set("twin", "Pool", props{"name": pool})
	s.Set("unbuildable", "Pool", props{"name": unbuildable, "path": dir + "/taken/below"})
	r := s.UpFails("import libvirt-native:index:Pool", optup.ContinueOnError())
	for _, message := range append(messages, "a directory that libvirt can make") {
		assert.Contains(t, strings.Join(r.Errors, "\n"), message)
	}
	assert.Equal(t, "taken", s.Lab.Exec(t, "ls", "-A", dir))
	s.Lab.Exec(t, "cmp", images.Raw, dir+"/taken")
	assert.NotContains(t, s.Lab.Virsh(t, "pool-list", "--all"), unbuildable)
	assert.NotContains(t, s.StateFile(), `"type": "libvirt-native:index:`)
}

func TestHandMadeStorageImportsWithoutDiff(t *testing.T) {
	t.Parallel()
	s, images := harness.NewStack(t), harness.NewDiskImages(t)
	pool, dir := harness.HandMadePool(t, s)
	other, _ := harness.HandMadePool(t, s)
	unique, shared := lab.UniqueName("disk"), lab.UniqueName("disk")
	s.Lab.Exec(t, "cp", images.Qcow2, dir+"/base")
	s.Lab.Exec(t, "qemu-img", "create", "-fqcow2", "-Fqcow2", "-b", dir+"/base", dir+"/overlay")
	s.Lab.Exec(t, "bsdtar", "-cf", dir+"/seed.iso", "--format=iso9660", "-C", filepath.Dir(images.Raw), "disk.raw")
	s.Lab.Exec(t, "truncate", "--size=1000", dir+"/"+unique, dir+"/"+shared)
	s.Lab.Virsh(t, "vol-create-as", other, shared, "1M")

	s.ImportFails(other+"/"+shared, harness.Existing{Name: "x", Kind: "Volume", ID: shared})
	s.Import(
		harness.Existing{Name: "pool", Kind: "Pool", ID: pool},
		harness.Existing{Name: "base", Kind: "Volume", ID: dir + "/base"},
		harness.Existing{Name: "overlay", Kind: "Volume", ID: pool + "/overlay"},
		harness.Existing{Name: "odd", Kind: "Volume", ID: unique},
		harness.Existing{Name: "seed", Kind: "CloudInitDisk", ID: pool + "/seed.iso"},
	)
	assert.Equal(t, s.Lab.Pool(t, pool).UUID, s.ID("pool"))
	assert.Equal(t, dir+"/base", s.Output("overlay", "backingVolumeId"))
	s.RequireNoDiff()

	s.Set("base", "Volume", props{"pool": "${pool.id}", "source": images.URL + "/absent"})
	s.Set("overlay", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	s.Set("odd", "Volume", props{"pool": "${pool.name}"})
	s.Patch("seed", props{"pool": "${pool.name}", "userData": "#cloud-config\n"})
	assert.Equal(t, map[string]string{"base": "update", "seed": "update"}, s.Up().Changes())
	harness.AssertDisk(t, s, "overlay", "qcow2", 2<<20, images.Raw)

	// The directory was there before the stack, so it stays even when it is empty.
	s.Lab.Virsh(t, "vol-delete", dir+"/"+shared)
	s.Destroy()
	assert.Empty(t, s.Lab.Exec(t, "ls", "-A", dir))
}

func TestVolumesInUseGrowButAreNotDeleted(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	s.Set("attached", "Volume", props{"pool": pool, "name": "attached", "size": "8MiB"})
	s.Set("named", "Volume", props{"pool": pool, "name": "named", "size": "8MiB", "format": "raw"})
	s.Set("base", "Volume", props{"pool": pool, "name": "base", "size": "8MiB"})
	s.Set("seed", "CloudInitDisk", props{"pool": pool})
	s.Up()

	// Paused, QEMU holds its disks open at no cost.
	domain, definition := lab.UniqueName("user"), filepath.Join(t.TempDir(), "domain.xml")
	require.NoError(t, os.WriteFile(definition, fmt.Appendf(nil, `
		<domain type="qemu"><name>%s</name><memory unit="MiB">32</memory><os><type>hvm</type></os>
		<features><acpi/></features><devices>
		<disk type="file"><driver type="qcow2"/><source file="%s"/><target dev="vda"/></disk>
		<disk type="volume"><source pool="%s" volume="named"/><target dev="vdb"/></disk>
		<disk type="file"><source file="%s"/><target dev="vdc"/><readonly/></disk>
		</devices></domain>`, domain, s.ID("attached"), pool, s.ID("seed")), 0o600))
	s.Lab.Virsh(t, "define", definition)
	s.Lab.Virsh(t, "start", "--paused", domain)
	t.Cleanup(func() {
		s.Lab.Virsh(t, "destroy", domain)
		s.Lab.Virsh(t, "undefine", domain)
	})
	s.Lab.Exec(t, "qemu-img", "create", "-fqcow2", "-Fqcow2", "-b", s.ID("base"), dir+"/foreign")
	t.Cleanup(func() { s.Lab.Exec(t, "rm", dir+"/foreign") })

	s.Patch("attached", props{"size": "16MiB"})
	s.Patch("named", props{"size": "16MiB"})
	s.Up()
	for _, target := range []string{"vda", "vdb"} {
		assert.Regexp(t, `Capacity: +16777216\n`, s.Lab.Virsh(t, "domblkinfo", domain, target))
	}
	assert.Empty(t, s.Refresh().Changes())

	seed := s.ID("seed")
	s.Remove("attached", "named", "base", "seed")
	r := s.UpFails(fmt.Sprintf("in use by overlay %q;", pool+"/foreign"), optup.ContinueOnError())
	for _, target := range []string{"vda", "vdb", "vdc"} {
		harness.AssertErrors(t, r, fmt.Sprintf("in use by domain %q (disk %s);", domain, target))
	}
	assert.Len(t, strings.Fields(s.Lab.Exec(t, "ls", dir)), 5)

	// Once only the running instance holds them, a seed may go, but data may not.
	s.Lab.Virsh(t, "attach-disk", "--live", domain, seed, "vdd", "--mode", "readonly")
	s.Lab.Virsh(t, "detach-disk", "--config", domain, "vda")
	s.Lab.Virsh(t, "detach-disk", "--config", domain, "vdc")
	s.UpFails(fmt.Sprintf("domain %q (disk vda)", domain), optup.ContinueOnError())
	s.Lab.Exec(t, "test", "!", "-e", seed, "-a", "-e", dir+"/attached")
}
