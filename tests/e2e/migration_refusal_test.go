package e2e

import (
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
