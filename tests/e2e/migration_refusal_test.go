package e2e

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestAMoveIsCheckedBeforeAnythingIsCopied(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	a, b := c.Hosts["a"], c.Hosts["b"]
	network, filter := harness.XMLFile(t, "<network><name>lan</name></network>"), harness.XMLFile(t, "<filter name='open'/>")
	a.Virsh(t, "net-create", network)
	a.Virsh(t, "nwfilter-define", filter)
	v := newMarkedVM(c, nil, props{"interfaces": list{props{"network": "lan", "filter": props{"name": "open"}}}})
	v.marks.Write(t)
	refused := func(message string) {
		t.Helper()
		v.UpFails(message)
		v.requireOn("a", "running")
		assert.Equal(t, 1, v.Starts("vm"))
		assert.Empty(t, v.Files("b"))
	}

	v.Patch("disk", props{"host": "b", "pool": "absent"})
	refused("absent")
	v.Send("b", "vm")
	v.Patch("disk", harness.On("b", nil))
	refused("lan")
	b.Virsh(t, "net-create", network)
	refused("open")
	b.Virsh(t, "nwfilter-define", filter)

	v.Configure("b", props{"migrationAddress": lab.LANAddress(99)})
	refused("check the migrationAddress")
	v.Configure("b", props{"migrationAddress": lab.LANAddress(2)})
	v.Patch("vm", props{"migration": props{"tls": true}})
	refused("over TLS")
	v.Patch("vm", props{"migration": nil})

	directory := v.Output("pool-b", "path")
	b.Exec(t, "mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", directory)
	refused(`on host "b", pool "vms"`)
	b.Exec(t, "umount", directory)

	name := v.Output("vm", "name")
	b.Virsh(t, "define", harness.XMLFile(t,
		"<domain type='qemu'><name>"+name+"</name><memory>1024</memory><os><type>hvm</type></os></domain>"))
	refused("with the same name or UUID")
	b.Virsh(t, "undefine", name)

	v.Send("a", "disk")
	refused(`stays on host "a"`)

	v.Send("a", "vm")
	v.Up()
	v.RequireSettled()
	v.RequireVacated("b")
	v.Destroy()
	assert.Empty(t, v.Files("a"))
}

func TestAVolumeThatWaitsForItsVMIsNeverStranded(t *testing.T) {
	t.Parallel()
	v := newMarkedVM(harness.NewCluster(t, 2), nil, props{"running": false})
	file := v.Output("disk", "path")
	sum := strings.Fields(v.Lab.Exec(t, "sha256sum", file))[0]

	v.Send("b", "disk")
	v.Up()
	pool := v.Declared("pool-a")
	v.Remove("pool-a")
	v.UpFails("waits to move to")
	v.Set("pool-a", "Pool", pool)

	// Taking the move back after a refresh is no change of the volume, and must disarm it all the same.
	v.Refresh()
	v.Send("a", "disk")
	v.Up()
	v.Send("b", "vm")
	v.UpFails(`stays on host "a"`)
	assert.Equal(t, []string{file}, v.Files("a"))

	v.Send("b", "disk")
	v.Remove("vm")
	v.Up()
	v.RequireVacated("a")
	assert.Contains(t, v.Hosts["b"].Exec(t, "sha256sum", v.Output("disk", "path")), sum)
	v.RequireSettled()

	v.Set("vm", "Domain", harness.IdleVM(props{"host": "b", "running": false}))
	v.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${disk.id}"})
	v.Up()
	v.Send("a", "disk")
	v.Remove("attachment")
	v.Up()
	assert.Empty(t, v.Files("b"))
	assert.Contains(t, v.Hosts["a"].Exec(t, "sha256sum", v.Output("disk", "path")), sum)
	v.RequireSettled()
	v.DestroyAndRequireEmpty()
}

func TestAStoppedVMNeedsItsSecretsAndItsMemoryOnTheDestination(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	secret := props{"host": "a", "usage": "ceph", "uuid": "7d1f0c52-93ab-4c6e-8f20-5b6a1e9d3c47", "value": "hush"}
	c.Set("key", "Secret", secret)
	c.Set("vm", "Domain", harness.IdleVM(props{"host": "a", "running": false, "memory": "2TiB", "disks": list{props{
		"rbd": props{"image": "pool/image", "monitors": list{lab.LANAddress(99)}, "user": "admin", "secretId": "${key.id}"},
	}}}))
	c.Up()
	c.Send("b", "vm")
	c.UpFails("declare a Secret there")

	c.Set("key-b", "Secret", maps.Clone(secret))
	c.Send("b", "key-b")
	c.Set("vm", "Domain", c.Declared("vm"), harness.DependsOn("key-b"))
	c.Patch("vm", props{"running": true})
	c.UpFails("of memory available")
	assert.Equal(t, "a", c.HostOf("vm"))
	c.Patch("vm", props{"running": false})
	c.Up()
	assert.Equal(t, "b", c.HostOf("vm"))
	c.DestroyAndRequireEmpty()
}
