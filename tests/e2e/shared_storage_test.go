package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file tests volumes on a host where guests, other stacks and other tools also act on them.

// writePattern fills the first 4 KiB of a disk with a byte.
func writePattern(t *testing.T, l *lab.Lab, format, file string, pattern int) {
	t.Helper()
	l.Exec(t, "qemu-io", "-f", format, "-c", fmt.Sprintf("write -P %d 0 4k", pattern), file)
}

// requirePattern fails unless a disk begins with what writePattern wrote.
func requirePattern(t *testing.T, l *lab.Lab, format, file string, pattern int) {
	t.Helper()
	require.NotContains(t, l.Exec(t, "qemu-io", "-rU", "-f", format, "-c", fmt.Sprintf("read -P %d 0 4k", pattern), file), "failed")
}

// forgeOverlay writes over a raw disk's start what its guest could: the header of an overlay on a file of the host.
func forgeOverlay(t *testing.T, l *lab.Lab, file, hostFile string) {
	t.Helper()
	header := filepath.Join(t.TempDir(), "header")
	l.Exec(t, "qemu-img", "create", "-fqcow2", "-u", "-Fraw", "-b", hostFile, header, "1G")
	l.Exec(t, "dd", "conv=notrunc", "if="+header, "of="+file)
}

func vmWithDisks(running bool, disks ...any) props {
	return harness.IdleVM(props{"running": running, "disks": disks})
}

func driverTypes(def *libvirtxml.Domain) (types []string) {
	for _, disk := range def.Devices.Disks {
		types = append(types, disk.Driver.Type)
	}
	return types
}

func TestARawVolumeStaysRawWhateverItsGuestWrites(t *testing.T) {
	t.Parallel()
	s, other := harness.NewStack(t), harness.NewStack(t)
	l := s.Lab
	pool, dir := harness.HandMadePool(t, s)
	t.Cleanup(other.CleanUp)
	s.Set("raw", "Volume", props{"pool": pool, "name": "raw", "format": "raw", "size": "1MiB"})
	s.Set("named", "Volume", props{"pool": pool, "name": "named", "size": "1MiB"})
	s.Up()
	forgeOverlay(t, l, dir+"/raw", dir+"/named")
	written := filepath.Join(t.TempDir(), "written")
	l.Exec(t, "cp", dir+"/raw", written)
	l.Virsh(t, "vol-create-as", pool, "foreign", "1MiB")
	forgeOverlay(t, l, dir+"/foreign", "/etc/hostname")
	l.Virsh(t, "pool-refresh", pool)
	require.Equal(t, "qcow2", l.Volume(t, dir+"/raw").Target.Format.Type, "libvirt should be fooled")

	s.Patch("raw", props{"size": "2MiB"})
	s.Set("copy", "Volume", props{"pool": pool, "name": "copy", "cloneOf": "${raw.id}", "size": "3MiB"})
	s.Remove("named") // The forged header must not make it a base.
	s.Up(optup.Refresh())
	for file, length := range map[string]string{"raw": "2097152", "copy": "3145728"} {
		assert.Equal(t, length, l.Exec(t, "stat", "-c%s", dir+"/"+file))
		l.Exec(t, "qemu-img", "compare", "-fraw", "-Fraw", written, dir+"/"+file)
	}
	assert.Empty(t, s.Refresh().Changes())

	// Another stack has only the hypervisor's record to go by.
	other.Set("vm", "Domain", vmWithDisks(false, props{"volumeId": dir + "/raw", "readOnly": true}))
	other.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": dir + "/copy"})
	other.Set("overlay", "Volume", props{"pool": pool, "name": "overlay", "backingVolumeId": dir + "/raw"})
	other.Set("unknown", "Domain", vmWithDisks(false, props{"volumeId": dir + "/foreign"}),
		harness.DependsOn("attachment"), harness.DependsOn("overlay"))
	other.UpFails("nothing records its format")
	assert.Equal(t, []string{"raw", "raw"}, driverTypes(l.SavedDomain(t, other.ID("vm"))))
	l.Exec(t, "qemu-img", "compare", "-fraw", "-Fqcow2", written, dir+"/overlay")

	imported := other.Import(harness.Existing{Name: "foreign", Kind: "Volume", ID: dir + "/foreign"})
	assert.Contains(t, imported.Text, "set format before you use it")
	other.Patch("foreign", props{"format": "raw", "size": nil, "backingVolumeId": nil})
	other.Patch("unknown", props{"disks": list{harness.Disk("foreign")}})
	assert.Equal(t, map[string]string{"foreign": "update", "unknown": "create"}, other.Up().Changes())
	assert.Equal(t, []string{"raw"}, driverTypes(l.SavedDomain(t, other.ID("unknown"))))
	other.RequireNoDiff()
}

func TestAVolumeThatAnotherHasMadeAnewIsKept(t *testing.T) {
	t.Parallel()
	s, other := harness.NewStack(t), harness.NewStack(t)
	l := s.Lab
	pool, dir := harness.HandMadePool(t, s)
	t.Cleanup(other.CleanUp)
	for _, name := range []string{"by-virsh", "by-stack", "by-qemu-img", "refreshed"} {
		s.Set(name, "Volume", props{"pool": pool, "name": name, "size": "1MiB"})
	}
	s.Up()
	for _, name := range []string{"by-virsh", "by-stack", "refreshed"} {
		l.Virsh(t, "vol-delete", name, pool)
	}
	l.Virsh(t, fmt.Sprintf("vol-create-as %s by-virsh 2MiB; vol-create-as %[1]s refreshed 2MiB", pool))
	other.Set("by-stack", "Volume", props{"pool": pool, "name": "by-stack", "size": "1MiB"})
	other.Up()
	l.Exec(t, "qemu-img", "create", "-fraw", dir+"/by-qemu-img", "2M")
	formats := map[string]string{"by-virsh": "raw", "by-stack": "qcow2", "by-qemu-img": "raw", "refreshed": "raw"}
	for name, format := range formats {
		writePattern(t, l, format, dir+"/"+name, 7)
	}

	harness.AssertWarns(t, s.Succeeds(s.RefreshOperation(optrefresh.Target([]string{s.URN("refreshed")}))), "left alone")
	assert.False(t, s.Has("refreshed"))
	harness.AssertWarns(t, s.Destroy(), dir+"/by-stack is not the one that this stack had")
	for name, format := range formats {
		requirePattern(t, l, format, dir+"/"+name, 7)
	}
	other.Destroy()
	assert.Equal(t, "by-qemu-img\nby-virsh\nrefreshed", l.Exec(t, "ls", dir))
}

func TestEveryUseOfAVolumeKeepsIt(t *testing.T) {
	t.Parallel()
	s, other := harness.NewStack(t), harness.NewStack(t)
	l := s.Lab
	pool, dir := harness.HandMadePool(t, s)
	stopped, _ := harness.HandMadePool(t, other)
	lost, lostDir := harness.HandMadePool(t, other)
	for _, name := range []string{"kernel", "initrd", "nvram", "linked", "base", "free"} {
		s.Set(name, "Volume", props{"pool": pool, "name": name, "format": "raw", "size": "128KiB"})
	}
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Up()
	other.Set("overlay", "Volume", props{"pool": stopped, "backingVolumeId": dir + "/base"})
	other.Up()
	link, name := filepath.Join(t.TempDir(), "link"), lab.UniqueName("user")
	require.NoError(t, os.Symlink(dir, link))
	l.Virsh(t, "define", harness.XMLFile(t, fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory>32768</memory>
		<os><type arch='x86_64' machine='pc'>hvm</type><kernel>%s//kernel</kernel><initrd>%[2]s/initrd</initrd>
			<loader readonly='yes' type='pflash'>/usr/share/OVMF/OVMF_CODE.fd</loader><nvram>%[2]s/nvram</nvram></os><features><acpi/></features>
		<devices><disk type='file'><source file='%s/linked'/><target dev='vda'/></disk>
		<disk type='volume'><source pool='%s' volume='data'/><target dev='vdb'/></disk>
		</devices></domain>`, name, dir, link, s.Output("pool", "name"))))
	l.Virsh(t, fmt.Sprintf("pool-destroy %s; vol-create-as %s data 1MiB", stopped, lost))
	l.Exec(t, "mv", lostDir, lostDir+".away")
	t.Cleanup(func() {
		l.Exec(t, "mv", lostDir+".away", lostDir)
		l.Virsh(t, fmt.Sprintf("undefine --keep-nvram %s; pool-start %s", name, stopped))
	})

	refused := s.Run(s.DestroyOperation(optdestroy.ContinueOnError()))
	harness.AssertErrors(t, refused, name+`" (kernel)`, name+`" (initrd)`, name+`" (nvram)`, link+"/linked", "its pool is not running")
	harness.AssertWarns(t, refused, name+`" (disk vdb) cannot start`)
	assert.Contains(t, refused.StoppedPools, stopped)
	assert.Equal(t, "base\ninitrd\nkernel\nlinked\nnvram", l.Exec(t, "ls", dir))
	assert.Contains(t, l.Virsh(t, "pool-list"), lost)
}

func TestAVolumeUnderAnotherFileIsNotWritten(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l := s.Lab
	pool, dir := harness.HandMadePool(t, s)
	for name, format := range map[string]string{"raw": "raw", "qcow2": "qcow2", "disk": "qcow2"} {
		s.Set(name, "Volume", props{"pool": pool, "name": name, "format": format, "size": "1MiB"})
	}
	s.Set("running", "Domain", vmWithDisks(true, harness.Disk("raw"), harness.Disk("qcow2")))
	s.Set("stopped", "Domain", vmWithDisks(false, harness.Disk("disk")))
	s.Up()
	l.Virsh(t, "snapshot-create-as", s.ID("stopped"), "backup", "--disk-only", "--no-metadata")
	before := l.Exec(t, "sha256sum", dir+"/disk")

	s.Patch("disk", props{"size": "2MiB"})
	s.Set("second", "Domain", vmWithDisks(false, props{"volumeId": dir + "/disk"}))
	s.Set("overlay", "Volume", props{"pool": pool, "backingVolumeId": "${qcow2.id}"})
	refused := s.Run(s.UpOperation(optup.ContinueOnError()))
	running := fmt.Sprintf("the running domain %q", s.Output("running", "name"))
	harness.AssertErrors(t, refused, "growing it would grow no disk: domain", "a guest would see old data",
		"backingVolumeId: "+running+" (disk vdb)")
	assert.Contains(t, strings.Join(refused.Errors, "\n"), dir+"/disk.backup")
	assert.Equal(t, before, l.Exec(t, "sha256sum", dir+"/disk"))
	assert.Equal(t, "disk\ndisk.backup\nqcow2\nraw", l.Exec(t, "ls", dir))

	l.Exec(t, "rm", dir+"/disk.backup")
}

func TestAFullPoolIsAnError(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l := s.Lab
	pool, dir := harness.HandMadePool(t, s)
	l.Exec(t, "mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", dir)
	t.Cleanup(func() { l.Exec(t, "umount", dir) })
	image := filepath.Join(t.TempDir(), "image.raw")
	data := bytes.Repeat([]byte("data"), (4<<20+128<<10)/4)
	require.NoError(t, os.WriteFile(image, append(data, make([]byte, 512<<10)...), 0o600))
	s.Set("image", "Volume", props{"pool": pool, "source": image})
	s.UpFails("space")
	assert.Empty(t, l.Exec(t, "ls", dir))

	require.NoError(t, os.WriteFile(image, data, 0o600))
	s.UpFails("space")
	assert.Empty(t, l.Exec(t, "ls", dir))

	l.Exec(t, "fallocate", "--length", "4M", dir+"/filler")
	s.Remove("image")
	s.Set("seed", "CloudInitDisk", props{"pool": pool, "hostname": "a"})
	s.UpFails("space")
	assert.Equal(t, "filler", l.Exec(t, "ls", dir))
}

func TestAnImageIsRefusedOnceItPassesWhatItsHeaderAllows(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l := s.Lab
	pool, dir := harness.HandMadePool(t, s)
	// The whole image does not fit, so an upload that went on to its end would fail for lack of space instead.
	l.Exec(t, "mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", dir)
	t.Cleanup(func() { l.Exec(t, "umount", dir) })
	image := filepath.Join(t.TempDir(), "image.qcow2")
	l.Exec(t, "sh", "-ec", `qemu-img create -fqcow2 "$0" 8M; yes | head -c 64M >>"$0"; gzip -1 "$0"`, image)
	s.Set("image", "Volume", props{"pool": pool, "source": image + ".gz"})
	s.UpFails("its qcow2 header allows")
	assert.Empty(t, l.Exec(t, "ls", dir))
}

func TestASeedStaysUntilItsLastDomainLetsGo(t *testing.T) {
	t.Parallel()
	s, other := harness.NewStack(t), harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	s.Set("seed", "CloudInitDisk", props{"pool": pool, "name": "seed"}, harness.WithOption(pulumi.DeleteBeforeReplace(true)))
	s.Up()
	seed := s.ID("seed")
	other.Set("vm", "Domain", props{"type": "qemu", "running": false, "cloudInit": seed})
	other.Up()

	assert.Equal(t, map[string]string{"seed": "replace"}, s.Up(optup.Replace([]string{s.URN("seed")})).Changes())
	harness.AssertWarns(t, s.Destroy(), "stays until it is taken out of domain")
	s.Lab.Exec(t, "grep", "-qi", "cidata", seed)
	other.Destroy()
	assert.Empty(t, s.Lab.Exec(t, "ls", dir))
}

func TestAnUpdateOfAPoolLeavesAnAutostartThatItDidNotPreview(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Up()
	s.Lab.Virsh(t, "pool-destroy", s.ID("pool"))
	s.Refresh()
	s.Lab.Virsh(t, "pool-autostart", "--disable", s.ID("pool"))
	assert.Equal(t, map[string]string{"pool": "update"}, s.Up().Changes())
	assert.Regexp(t, `(?s)State: +running.*Autostart: +no`, s.Lab.Virsh(t, "pool-info", s.ID("pool")))
	assert.Equal(t, map[string]string{"autostart": "update"}, s.Preview().Diffs["pool"])
}

func TestAVolumeIsKnownUnderAnotherPath(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l := s.Lab
	pool, dir := harness.HandMadePool(t, s)
	for _, name := range []string{"base", "json", "disk"} {
		s.Set(name, "Volume", props{"pool": pool, "name": name, "size": "1MiB"})
	}
	s.Up()
	link, second := filepath.Join(t.TempDir(), "link"), lab.UniqueName("linked")
	require.NoError(t, os.Symlink(dir, link))
	l.Exec(t, "qemu-img", "create", "-fqcow2", "-Fqcow2", "-b", link+"/base", dir+"/over-link")
	l.Exec(t, "qemu-img", "create", "-fqcow2", "-Fqcow2", "-b", `json:{"file":{"driver":"file","filename":"`+dir+`/json"}}`, dir+"/over-json")
	l.Virsh(t, "pool-create-as", second, "dir", "--target", link)
	l.Virsh(t, "define", harness.XMLFile(t, fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory>32768</memory><os><type>hvm</type></os>
		<devices><disk><source file='%s/disk'/><target dev='vda'/></disk></devices></domain>`, second, link)))
	t.Cleanup(func() {
		l.Virsh(t, fmt.Sprintf("undefine %s; pool-destroy %[1]s; vol-delete over-link %s; vol-delete over-json %[2]s", second, pool))
	})

	harness.AssertErrors(t, s.Run(s.DestroyOperation(optdestroy.ContinueOnError())), pool+"/over-link", pool+"/over-json", link+"/disk")
	assert.Equal(t, "base\ndisk\njson\nover-json\nover-link", l.Exec(t, "ls", dir))
}

func TestAVolumeOutlivesThePoolThatWasUndefined(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	s.Set("root", "Volume", props{"pool": pool, "size": "1MiB"})
	s.Set("vm", "Domain", vmWithDisks(false, harness.Disk("root")))
	s.Up()
	root := s.ID("root")
	s.Lab.Virsh(t, fmt.Sprintf("pool-destroy %s; pool-undefine %[1]s", pool))
	s.Set("reader", "Domain", vmWithDisks(false, props{"path": root}))
	harness.AssertWarns(t, s.UpFails("start its pool, or set format", optup.Refresh()), "define the pool again")

	s.Remove("reader")
	s.Lab.Virsh(t, fmt.Sprintf("pool-define-as %s dir --target %s; pool-start %[1]s", pool, dir))
	assert.Empty(t, s.Up(optup.Refresh()).Changes())
	assert.Equal(t, root, harness.SourcesByTarget(s.Lab.SavedDomain(t, s.ID("vm")))["vda"])
	s.Destroy()
	assert.Empty(t, s.Lab.Exec(t, "ls", dir))
}

func TestAVolumeThatIsWrittenThroughALinkIsNoBase(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	s.Set("base", "Volume", props{"pool": pool, "name": "written", "size": "1MiB"})
	s.Up()
	link, name := filepath.Join(lab.SharedTempDir(t), "link"), lab.UniqueName("writer")
	require.NoError(t, os.Symlink(dir, link))
	s.Lab.Virsh(t, "create", "--paused", harness.XMLFile(t, fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory>32768</memory>
		<os><type>hvm</type></os><devices><disk><driver type='qcow2'/><source file='%s/written'/><target dev='vda'/></disk></devices>
		</domain>`, name, link)))
	t.Cleanup(func() { s.Lab.Virsh(t, "destroy", name) })

	for _, input := range []string{"backingVolumeId", "cloneOf"} {
		s.Set("copy", "Volume", props{"pool": pool, input: "${base.id}"})
		s.UpFails(link + `/written, which seems to be the same file) writes to volume "written"`)
	}
	assert.Equal(t, "written", s.Lab.Exec(t, "ls", dir))
}
