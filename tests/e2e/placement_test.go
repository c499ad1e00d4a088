package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestASpreadGroupTakesThreeHostsAndADrainMovesOneVM(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	names := []string{"one", "two", "three"}
	after := []harness.Option{harness.DependsOn("pool-a"), harness.DependsOn("pool-b"), harness.DependsOn("pool-c")}
	for _, name := range names {
		on := "${" + name + "-place.host}"
		c.Set(name+"-place", "Placement", props{"memory": "32MiB", "spreadGroup": "web"}, after...)
		c.Set(name+"-disk", "Volume", props{"host": on, "pool": "vms", "size": "2MiB"}, after...)
		c.Set(name, "Domain", harness.IdleVM(props{
			"host": on, "migration": props{"tls": false}, "disks": list{props{"volumeId": "${" + name + "-disk.id}", "serial": "disk"}},
		}))
	}
	c.Up()
	hosts := func() []string { return []string{c.HostOf(names[0]), c.HostOf(names[1]), c.HostOf(names[2])} }
	first := hosts()
	require.ElementsMatch(t, []string{"a", "b", "c"}, first)
	c.RequireSettled()
	leaver := names[slices.Index(first, "a")]
	marks := &harness.Markers{Lab: c.Hosts["a"], Domain: c.ID(leaver)}
	marks.Write(t)

	c.Configure("a", props{"drain": true})
	c.Patch(leaver+"-place", props{"memory": "100TiB"})
	failed := c.UpFails("no host has room")
	assert.Regexp(t, `"a" is draining; "b" has .* uncommitted, and \d+ CPUs; "c" has`, failed.Text)
	require.Equal(t, first, hosts())

	c.Patch(leaver+"-place", props{"memory": "32MiB"})
	previewed := c.Preview()
	harness.AssertWarns(t, previewed, "is draining", "will move live")
	assert.Empty(t, previewed.WarningsWith("restart required"))
	c.Up()
	c.RequireVacated("a")
	assert.NotEqual(t, "a", c.HostOf(leaver))
	assert.Contains(t, c.Lab.Virsh(t, "domstate", "--reason", c.ID(leaver)), "running (migrated)")
	marks.Lab = c.Lab
	marks.Require(t, "disk")
	drained := hosts()
	c.RequireSettled()

	c.Configure("a", props{"drain": false})
	assert.Empty(t, c.Up().Changes())
	assert.Equal(t, drained, hosts())
	c.DestroyAndRequireEmpty()
}

func TestAPlacedVirtualMachineLeavesADrainingHost(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	c.ReserveGuests(1)
	for name := range c.Hosts {
		c.Set("net-"+name, "Network", props{"host": name, "name": "default", "addresses": list{"10.97.0.0/24"}})
	}
	c.Up()
	c.Set("web", "VirtualMachine", props{
		"image": c.Lab.GuestImage, "pool": "vms", "type": "qemu", "memory": "256MiB", "diskSize": "1GiB", "placement": props{},
		"dataDisks": list{props{"name": "data", "size": "16MiB"}},
	})
	c.Up()
	from := c.ComponentOutputs("web")["host"].(string)
	id := c.Hosts[from].Virsh(t, "list", "--uuid")
	bootID := c.Hosts[from].BootID(t, id)

	c.Configure(from, props{"drain": true})
	previewed := c.Preview()
	assert.Empty(t, previewed.WarningsWith("restart required"))
	assert.NotContains(t, previewed.Text, "replace")
	c.Up()
	to := c.ComponentOutputs("web")["host"].(string)
	require.NotEqual(t, from, to)
	assert.Equal(t, bootID, c.Hosts[to].BootID(t, id))
	c.RequireVacated(from)
	c.RequireSettled()
	c.Remove("web")
	c.Up()
	c.DestroyAndRequireEmpty()
}

func TestTheMultiHostExample(t *testing.T) {
	t.Parallel()
	east, west := lab.Start(t), lab.Start(t)
	s := copyExample(t, east, "multi-host", "multi-host")
	set := func(path, value string) {
		err := s.Engine.SetConfigWithOptions(t.Context(), "libvirt-native:hosts."+path, auto.ConfigValue{Value: value},
			&auto.ConfigOptions{Path: true})
		require.NoError(t, err)
	}
	set("east.uri", east.URI)
	set("west.uri", west.URI)
	s.SetConfig("running", false)
	count := func(l *lab.Lab) int { return len(strings.Fields(l.Virsh(t, "list", "--all", "--uuid"))) }
	s.Up()
	assert.Equal(t, []int{1, 1}, []int{count(east), count(west)})
	set("east.drain", "true")
	s.Up()
	assert.Equal(t, []int{0, 2}, []int{count(east), count(west)})
	s.RequireNoDiff()
	s.Destroy()
	harness.RequireEmptyHost(t, east)
	harness.RequireEmptyHost(t, west)
}
