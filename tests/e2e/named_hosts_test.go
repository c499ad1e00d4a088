package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

func TestAProviderForEachHostSwitchesToNamedHosts(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	c.Remove("pool-a", "pool-b")
	c.Set("old", "Provider", props{"uri": c.Hosts["b"].URI})
	declare := func(options ...harness.Option) {
		c.Set("pool", "Pool", props{}, options...)
		c.Set("net", "Network", props{"addresses": list{"10.97.0.0/24"}}, options...)
		c.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"}, options...)
		c.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"}, options...)
		c.Set("vm", "Domain", harness.IdleVM(props{
			"disks": list{harness.Disk("disk")}, "cloudInit": "${seed.id}", "interfaces": list{props{"network": "${net.name}"}},
		}), options...)
		c.Set("filter", "NetworkFilter", props{}, options...)
		c.Set("secret", "Secret", props{"usage": "ceph", "value": "hush"}, options...)
		c.Set("record", "DnsRecord", props{"network": "${net.name}", "ip": "10.97.0.9", "hostnames": list{"nine"}}, options...)
		c.Set("snapshot", "Snapshot", props{"domainId": "${vm.id}"}, options...)
	}
	hosted := []string{"pool", "net", "disk", "seed", "vm", "filter", "secret", "record"}
	declare(harness.WithProvider("old"))
	c.Up()
	files := c.Files("b")

	c.Remove("old")
	declare()
	c.Send("b", hosted...)
	for _, run := range []*harness.Result{c.Preview(), c.Up()} {
		assert.Empty(t, run.Warnings)
		for _, name := range append([]string{"snapshot"}, hosted...) {
			assert.Contains(t, []string{"update", "same"}, run.Ops[name], name)
		}
	}
	require.Equal(t, "b", c.HostOf("vm"))
	assert.Equal(t, 1, c.Starts("vm"))
	assert.ElementsMatch(t, files, c.Files("b"))
	c.RequireSettled()

	// Another name for the same hypervisor moves nothing either.
	c.Rename("b", "west")
	c.Send("west", hosted...)
	assert.Empty(t, c.Up().Warnings)
	assert.Equal(t, 1, c.Starts("vm"))
	assert.ElementsMatch(t, files, c.Files("west"))
	c.RequireSettled()
	c.DestroyAndRequireEmpty()
}

func TestAHostThatIsDownFailsOnlyItsOwnResources(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	c.Set("vm", "Domain", harness.IdleVM(props{"host": "a", "running": false}))
	c.Set("other", "Domain", harness.IdleVM(props{"host": "b"}))
	proxy := c.Hosts["b"].StartProxy(t)
	c.Configure("b", props{"uri": proxy.URI})
	c.Up()
	proxy.Cut(time.Hour)
	c.Set("disk", "Volume", harness.On("a", props{"size": "1MiB"}))
	c.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${disk.id}"})
	c.Up()
	assert.Len(t, c.Hosts["a"].LiveDomain(t, c.ID("vm")).Devices.Disks, 1)
	c.Patch("other", props{"autostart": true})
	c.UpFails(proxy.URI)
	c.Patch("other", props{"host": "typo"})
	c.PreviewFails(`has no "typo"; add it there, or use one of: a, b`)
	proxy.Cut(0)
	c.DestroyAndRequireEmpty()
}

func TestImportsFunctionsClonesAndBackupsTakeAHost(t *testing.T) {
	t.Parallel()
	v := newMarkedVM(harness.NewCluster(t, 2), nil, nil)
	v.Set("clone", "Volume", harness.On("b", props{"cloneOf": "${disk.id}"}))
	v.Set("backup", "Backup", harness.On("b", props{"domainId": "${vm.id}"}))
	v.Set("idle", "Volume", harness.On("b", props{"source": harness.NewDiskImages(t).Raw}))
	v.Set("idle-clone", "Volume", harness.On("a", props{"cloneOf": "${idle.id}"}))
	v.Up()
	v.marks.Require(t, "disk") // It also has QEMU flush the file, which is read below.
	content := func(host, file string) string {
		return v.Hosts[host].Exec(t, "sh", "-ec", `qemu-img convert -U -O raw "$0" /run/plain; sha256sum </run/plain`, file)
	}
	copies := []string{v.Output("clone", "path"), v.Output("backup", "volumes.vda")}
	for _, copied := range copies {
		assert.Equal(t, content("a", v.Output("disk", "path")), content("b", copied))
	}
	assert.Equal(t, content("b", v.Output("idle", "path")), content("a", v.Output("idle-clone", "path")))
	assert.ElementsMatch(t, []string{v.Output("disk", "path"), v.Output("idle-clone", "path")}, v.Files("a"))
	assert.ElementsMatch(t, append(copies, v.Output("idle", "path")), v.Files("b"))

	v.PreviewInvokes(func(invoke harness.Invoker) {
		pool, err := invoke("getPool", props{"host": "b", "name": "vms"})
		assert.NoError(t, err)
		assert.Equal(t, v.ID("pool-b"), pool["id"])
		_, err = invoke("getDomain", props{"host": "b", "name": v.Output("vm", "name")})
		assert.Error(t, err)
		node, err := invoke("getNamedHost", props{"host": "b"})
		assert.NoError(t, err)
		assert.Positive(t, node["memoryBytes"])
	})

	v.Hosts["b"].Virsh(t, "net-define", harness.XMLFile(t, "<network><name>by-hand</name></network>"))
	v.Hosts["b"].Virsh(t, "net-start", "by-hand")
	v.Import(harness.Existing{Name: "imported", Kind: "Network", ID: "b::by-hand"})
	assert.Equal(t, "b", v.Inputs("imported")["host"])
	v.RequireSettled()
	v.DestroyAndRequireEmpty()
}
