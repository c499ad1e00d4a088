package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// adoption is a host with hand-made objects, a stack that has objects of its own there, and one that adopts the rest.
type adoption struct {
	*harness.Stack
	other   *harness.Stack
	project string // the adopting stack's directory
	poolDir string
	vms     int
	// stockFilters lists the filters that libvirt comes with.
	stockFilters string
}

// TestAdoptingAHost has 200 VMs under `make test-slow`.
func TestAdoptingAHost(t *testing.T) {
	t.Parallel()
	host := lab.Start(t)
	a := adoption{other: harness.NewStackOn(t, host), vms: 3}
	if os.Getenv("LIBVIRT_SLOW") != "" {
		a.vms = 200
	}
	a.Stack, a.project = harness.NewYAMLStack(t, host, "adopter")
	// A modern lab has libvirt's own filters, and the other kind has none.
	if !strings.Contains(host.Virsh(t, "nwfilter-list"), "clean-traffic") {
		host.Virsh(t, "nwfilter-define", harness.XMLFile(t, `<filter name='clean-traffic'/>`))
	}
	a.stockFilters = host.Virsh(t, "nwfilter-list")
	a.poolDir = harness.FillByHand(t, host, a.vms)
	a.addAwkwardObjects(t)
	a.addAnotherStack()
	harness.RunStages(t, a.Stack, a, []harness.Stage[adoption]{
		{Name: "lists what was made by hand, and explains the rest", Run: adoption.lists},
		{Name: "refuses bad arguments", Run: adoption.refusesBadArguments},
		{Name: "serves the functions and List", Run: adoption.servesFunctions},
		{Name: "imports with no diff", Run: adoption.imports},
		{Name: "adopts more later", Run: adoption.adoptsMore},
		{Name: "is destroyed in a workable order", Run: adoption.isDestroyed},
	})
}

func (a adoption) addAwkwardObjects(t *testing.T) {
	t.Helper()
	// Its second disk is in another pool, and lies deeper than its first. Both were made behind libvirt's back.
	dataDir := lab.PoolPath()
	a.Lab.Virsh(t, "pool-define-as data dir --target "+dataDir+"; pool-start data --build")
	a.Lab.Exec(t, "sh", "-c", `qemu-img create -f qcow2 "$0/1 Café.qcow2" 1M && mkdir "$0/lost+found" &&
		qemu-img create -f qcow2 -F qcow2 -b "$0/base.qcow2" "$1/base.qcow2" &&
		qemu-img create -f qcow2 -F qcow2 -b base.qcow2 "$1/top.qcow2"`, a.poolDir, dataDir)
	second := fmt.Sprintf(`<disk type='file'><driver type='qcow2'/><source file='%s/top.qcow2'/><target dev='vdb'/></disk>`, dataDir)
	const idle = `<domain type='qemu'><name>%s</name><memory unit='MiB'>32</memory><os><type>hvm</type></os></domain>`
	for command, definitions := range map[string][]string{
		"define":        {harness.HandMadeVM("1 Café", a.poolDir, second), fmt.Sprintf(idle, "VM_0")},
		"net-define":    {`<network><name>macvtap</name><forward mode='bridge'><interface dev='eth9'/></forward></network>`},
		"secret-define": {`<secret><usage type='ceph'><name>client</name></usage></secret>`},
	} {
		for _, xml := range definitions {
			a.Lab.Virsh(t, command, harness.XMLFile(t, xml))
		}
	}
	a.Lab.Virsh(t, "create", "--paused", harness.XMLFile(t, fmt.Sprintf(idle, "fleeting")))
	a.Lab.Virsh(t, "define "+harness.XMLFile(t, fmt.Sprintf(idle, "paused"))+"; start --paused paused")
	a.Lab.Virsh(t, "pool-define-as", "stopped", "dir", "--target", lab.PoolPath())
}

func (a adoption) addAnotherStack() {
	s := a.other
	s.Set("pool", "Pool", props{"name": "theirs", "path": lab.PoolPath()})
	s.Set("net", "Network", props{"name": "theirs", "addresses": list{a.Lab.Subnet(s.T).CIDR()}})
	s.Set("filter", "NetworkFilter", props{"name": "theirs"})
	s.Set("disk", "Volume", props{"name": "theirs", "pool": "${pool.name}", "size": "1MiB"})
	s.Set("seed", "CloudInitDisk", props{"name": "theirs-seed", "pool": "${pool.name}", "userData": "#cloud-config\n"})
	s.Set("vm", "Domain", props{"name": "theirs", "running": false, "disks": list{props{"volumeId": "${disk.id}"}}})
	s.Up()
}

// handMade counts the objects that can be imported: each VM and its overlay, 2 more VMs, 4 volumes, 2 pools, a network and
// 2 filters.
func (a adoption) handMade() int { return 2*a.vms + 11 }

func (a adoption) lists(t *testing.T) {
	secrets := a.Lab.Virsh(t, "secret-list")
	found := harness.Discover(t, a.Lab, a.Lab.URI)
	names := found.Names(t)
	assert.Len(t, names, a.handMade())
	assert.Subset(t, names, []string{"poolDefault", "networkDefault", "filterNoTelnet", "domain1Cafe", "domainVm1", "volumeVm1Qcow2"})
	assert.NotContains(t, found.Stdout, "Theirs")
	for _, reason := range []string{
		`domain "theirs": a stack manages it`, `pool "theirs": a stack manages it`, `network "theirs": a stack manages it`,
		`filter "theirs": a stack manages it`, `volume "theirs/theirs": a stack manages it`, `domain "fleeting": it is transient`,
		`network "macvtap": network "macvtap" hands out host devices`, `filter "clean-traffic": libvirt comes with it`,
		`volume "default/lost+found": it is a directory`, `pool "stopped": it is not running`, `the volumes of pool "stopped"`, "1 secret: ",
		"2 secret objects without a usage", `domain "paused": it is paused`,
	} {
		assert.Contains(t, found.Stderr, "skipped "+reason)
	}
	assert.Equal(t, secrets, a.Lab.Virsh(t, "secret-list"), "looking writes no note")

	picked := harness.Discover(t, a.Lab, "--name", "vm-1", "--name=vm-[12].*", "--exclude", "vm-2*")
	assert.Equal(t, []string{"volumeVm1Qcow2", "domainVm1"}, picked.Names(t))
	assert.Len(t, harness.Discover(t, a.Lab, "--all", "--name", "theirs").Names(t), 5)
}

func (a adoption) refusesBadArguments(t *testing.T) {
	help := harness.Discover(t, a.Lab, "--help")
	require.NoError(t, help.Err)
	assert.Contains(t, help.Stdout, "--name PATTERN")
	for message, args := range map[string][]string{
		"unknown flag: --sort":             {"--sort", "x"},
		`--name: "[a" is not a pattern`:    {"--name", "[a"},
		"--exclude: the pattern is empty":  {"--exclude", ""},
		"--state: open":                    {"--state", filepath.Join(a.project, "none.json")},
		"takes one URI":                    {"--name", "a", "b", "c"},
		"cannot be the name of a host":     {"--host", a.Lab.URI},
		filepath.Join(a.project, "absent"): {"qemu:///system?socket=" + filepath.Join(a.project, "absent")},
	} {
		refused := harness.Discover(t, a.Lab, args...)
		require.Error(t, refused.Err, args)
		assert.Contains(t, refused.Stderr, message)
		assert.Empty(t, refused.Stdout)
	}
}

func (a adoption) servesFunctions(t *testing.T) {
	results := map[string]props{}
	a.other.PreviewInvokes(func(invoke harness.Invoker) {
		for function, args := range map[string]props{
			"getDomains": {"name": "[ft]*"}, "getNetworks": {}, "getPools": {"name": "s*"}, "getVolumes": {"pool": "default", "name": "base*"},
		} {
			var err error
			results[function], err = invoke(function, args)
			assert.NoError(t, err, function)
		}
		_, err := invoke("getVolumes", props{"pool": "absent"})
		assert.ErrorContains(t, err, `pool: there is no pool "absent"`)
	})
	uuid := func(command, name string) string { return a.Lab.Virsh(t, command, name) }
	assert.Equal(t, list{
		props{"id": uuid("domuuid", "fleeting"), "name": "fleeting", "state": "paused", "managed": false},
		props{"id": uuid("domuuid", "theirs"), "name": "theirs", "state": "shutoff", "managed": true},
	}, results["getDomains"]["domains"])
	assert.Len(t, results["getNetworks"]["networks"], 3)
	assert.Equal(t, list{props{"id": uuid("pool-uuid", "stopped"), "name": "stopped", "type": "dir", "active": false, "managed": false}},
		results["getPools"]["pools"])
	base := a.poolDir + "/base.qcow2"
	assert.Equal(t, list{
		props{"id": base, "name": "base.qcow2", "pool": "default", "path": base, "sizeBytes": float64(1 << 30), "managed": false},
	}, results["getVolumes"]["volumes"])

	var listed []struct{ ID, Name string }
	plugin := filepath.Join(a.Lab.Root, "bin", "pulumi-resource-"+harness.PackageName)
	printed := a.Pulumi("do", "--package", plugin, harness.TypeToken("Domain"), "list", "--name", "[ft]*", "--output", "json")
	require.NoError(t, json.Unmarshal([]byte(printed), &listed), printed)
	assert.Equal(t, []struct{ ID, Name string }{{ID: uuid("domuuid", "theirs"), Name: "theirs"}}, listed)
}

func (a adoption) imports(t *testing.T) {
	file, program := filepath.Join(a.project, "host.json"), filepath.Join(a.project, "imported.yaml")
	require.NoError(t, os.WriteFile(file, []byte(harness.Discover(t, a.Lab).Stdout), 0o600))
	a.Pulumi("import", "-f", file, "--preview-only", "--generate-code=false")
	assert.Len(t, harness.Discover(t, a.Lab).Names(t), a.handMade(), "a preview takes nothing over")

	before := a.Lab.Virsh(t, "dumpxml vm-0; net-dumpxml default")
	a.Pulumi("import", "-f", file, "--yes", "--skip-preview", "--protect=false", "--out", program)
	require.NoError(t, os.Rename(program, filepath.Join(a.project, "Main.yaml")))
	assert.Len(t, a.State(), a.handMade()+2, "with the stack and its provider")
	a.RequireNoDiff()
	assert.Empty(t, a.Refresh().Changes())
	assert.Equal(t, before, a.Lab.Virsh(t, "dumpxml vm-0; net-dumpxml default"))

	again := harness.Discover(t, a.Lab)
	assert.Empty(t, again.Names(t))
	assert.Contains(t, again.Stderr, `skipped domain "vm-0": stack adopter/test manages it`)
}

// adoptsMore adds a VM on the base image that the stack has, and one that the stack has let go of.
func (a adoption) adoptsMore(t *testing.T) {
	a.Lab.Virsh(t, "vol-create-as default late.qcow2 1G --format qcow2 --backing-vol vm-1.qcow2 --backing-vol-format qcow2; define "+
		harness.XMLFile(t, harness.HandMadeVM("late", a.poolDir, "")))
	a.Pulumi("state", "delete", "--yes", a.URN("domainVm1"))
	assert.Contains(t, harness.Discover(t, a.Lab).Stderr, "of stack adopter/test; to import into that stack, add --state")

	state, file := filepath.Join(a.project, "state.json"), filepath.Join(a.project, "more.json")
	a.Pulumi("stack", "export", "--file", state)
	found := harness.Discover(t, a.Lab, "--state", state)
	assert.Equal(t, []string{"volumeLateQcow2", "domainLate", "domainVm1"}, found.Names(t))
	require.NoError(t, os.WriteFile(file, []byte(found.Stdout), 0o600))
	a.Pulumi("import", "-f", file, "--yes", "--skip-preview", "--protect=false", "--out", file+".txt")
	assert.Contains(t, lab.Read(t, file+".txt"), "parent: ${volumeVm1Qcow2}")
}

func (a adoption) isDestroyed(t *testing.T) {
	a.Destroy()
	a.other.Destroy()
	assert.ElementsMatch(t, []string{"fleeting", "paused"}, strings.Fields(a.Lab.Virsh(t, "list", "--all", "--name")))
	assert.Equal(t, "macvtap", a.Lab.Virsh(t, "net-list", "--all", "--name"))
	assert.Equal(t, "stopped", a.Lab.Virsh(t, "pool-list", "--all", "--name"))
	assert.Equal(t, "lost+found", a.Lab.Exec(t, "ls", a.poolDir))
	assert.Equal(t, a.stockFilters, a.Lab.Virsh(t, "nwfilter-list"))
	assert.NotContains(t, a.Lab.Virsh(t, "secret-list"), "Unused", "no note is left")
}

func TestADiskThatIsAdoptedAfterItsVMGetsItsPlaceByDependsOn(t *testing.T) {
	t.Parallel()
	s := harness.NewStackOn(t, lab.Start(t))
	pool, dir := harness.HandMadePool(t, s)
	s.Lab.Virsh(t, "vol-create-as "+pool+" web.qcow2 1M --format qcow2; define "+harness.XMLFile(t, harness.HandMadeVM("web", dir, "")))
	s.Import(harness.Existing{Name: "vm", Kind: "Domain", ID: "web"})
	state := filepath.Join(t.TempDir(), "state.json")
	s.Pulumi("stack", "export", "--file", state)
	assert.Regexp(t, `the stack's domain "web" uses volume ".*/web.qcow2"; .* dependsOn option of "vm"`,
		harness.Discover(t, s.Lab, "--state", state).Stderr)

	s.Import(harness.Existing{Name: "disk", Kind: "Volume", ID: pool + "/web.qcow2"})
	s.Set("disk", "Volume", s.Inputs("disk"))
	s.Set("vm", "Domain", s.Inputs("vm"), harness.DependsOn("disk"))
	s.Up()
	s.Destroy()
	assert.Empty(t, s.Lab.Exec(t, "ls", dir))
}

func TestAnImportedVMIsKnownAsManagedWhereverItMoves(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	a, b := c.Hosts["a"], c.Hosts["b"]
	a.Virsh(t, "define", harness.XMLFile(t, `<domain type='qemu'><name>vm</name>
		<memory unit='MiB'>32</memory><os><type>hvm</type></os></domain>`))
	assert.Contains(t, harness.Discover(t, a, "--host", "a").Stdout, `"id": "a::`+a.Virsh(t, "domuuid", "vm"))
	c.Import(harness.Existing{Name: "vm", Kind: "Domain", ID: "a::vm"})
	requireNoteOnlyOn := func(with, without *lab.Lab) {
		t.Helper()
		require.Contains(t, harness.Discover(t, with).Stderr, `skipped domain "vm": stack `+harness.ProjectName)
		require.NotContains(t, without.Virsh(t, "secret-list"), "Unused")
	}
	requireNoteOnlyOn(a, b)

	// The state is now behind its VM, as after a run that was killed at the end of a move.
	b.Virsh(t, "define", harness.XMLFile(t, a.Virsh(t, "dumpxml", "vm")))
	a.Virsh(t, "undefine", "vm")
	c.Refresh()
	requireNoteOnlyOn(b, a)

	c.Up()
	require.Equal(t, "a", c.HostOf("vm"))
	requireNoteOnlyOn(a, b)
	c.DestroyAndRequireEmpty()
}

func TestGetTakesNothingOver(t *testing.T) {
	t.Parallel()
	s, dir := harness.NewYAMLStack(t, lab.Require(t), "reader")
	pool, _ := harness.HandMadePool(t, s)
	const program = "resources:\n  bare: {type: libvirt-native:Pool, get: {id: %s}}\n" +
		"  stated: {type: libvirt-native:Pool, get: {id: %[1]s, state: {name: %[1]s}}}\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Main.yaml"), fmt.Appendf(nil, program, pool), 0o600))
	s.Up()
	s.Refresh()
	assert.Len(t, harness.Discover(t, s.Lab, "--name", pool).Names(t), 1)
}
