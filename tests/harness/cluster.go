package harness

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// Cluster is a stack whose provider has the named hosts "a", "b" and so on, each a lab of its own on one LAN.
// Each has a pool, declared as "pool-a" and so on, with a directory of its own.
type Cluster struct {
	*Stack
	Hosts map[string]*lab.Lab

	settings map[string]Props
}

// NewCluster starts so many labs, and returns a stack for them.
func NewCluster(t *testing.T, count int) *Cluster {
	t.Helper()
	var labs []*lab.Lab
	for range count {
		labs = append(labs, lab.Start(t))
	}
	return NewClusterOn(t, labs...)
}

// NewClusterOn is NewCluster for labs that the test has started.
func NewClusterOn(t *testing.T, labs ...*lab.Lab) *Cluster {
	t.Helper()
	lab.Connect(t, labs...)
	c := &Cluster{Stack: NewStackOn(t, labs[0]), Hosts: map[string]*lab.Lab{}, settings: map[string]Props{}}
	c.SetEnv("LIBVIRT_DEFAULT_URI", "qemu+unix:///system?socket="+c.Dir+"/no-default-host")
	for i, l := range labs {
		name := string(rune('a' + i))
		c.Hosts[name], c.settings[name] = l, Props{"uri": l.URI, "migrationAddress": lab.LANAddress(i + 1)}
		c.Set("pool-"+name, "Pool", Props{"host": name, "name": "vms", "path": "/var/lib/libvirt/images/vms-" + name})
	}
	c.Configure("a", nil)
	return c
}

// Configure changes some settings of a host.
func (c *Cluster) Configure(name string, changes Props) {
	c.T.Helper()
	maps.Copy(c.settings[name], changes)
	text, err := json.Marshal(c.settings)
	require.NoError(c.T, err)
	c.SetConfig("libvirt-native:hosts", string(text))
}

// Rename gives a host another name in the provider's hosts.
func (c *Cluster) Rename(old, name string) {
	c.T.Helper()
	c.Hosts[name], c.settings[name] = c.Hosts[old], c.settings[old]
	delete(c.Hosts, old)
	delete(c.settings, old)
	c.Configure(name, nil)
}

// On returns inputs with a host, and that host's pool.
func On(host string, inputs Props) Props {
	with := Props{"host": host, "pool": "${pool-" + host + ".name}"}
	maps.Copy(with, inputs)
	return with
}

// Send gives resources another host, and those that have a pool that host's.
func (c *Cluster) Send(host string, names ...string) {
	c.T.Helper()
	for _, name := range names {
		if pool, _ := c.Declared(name)["pool"].(string); strings.HasPrefix(pool, "${pool-") {
			c.Patch(name, On(host, nil))
		} else {
			c.Patch(name, Props{"host": host})
		}
	}
}

// HostOf returns the only host that has a Domain, and makes that the stack's lab.
func (c *Cluster) HostOf(name string) string {
	c.T.Helper()
	var found []string
	for host, l := range c.Hosts {
		if slices.Contains(strings.Fields(l.Virsh(c.T, "list", "--all", "--uuid")), c.ID(name)) {
			found = append(found, host)
		}
	}
	require.Len(c.T, found, 1, "the hosts that have %s", name)
	c.Lab = c.Hosts[found[0]]
	return found[0]
}

// Files lists the files that a host has in its pools, and those of UEFI variables and TPMs.
func (c *Cluster) Files(host string) []string {
	c.T.Helper()
	return strings.Fields(c.Hosts[host].Exec(c.T, "sh", "-c",
		"cd /var/lib/libvirt; find $PWD/images $PWD/qemu/nvram -type f; find $PWD/swtpm -mindepth 1; true"))
}

// RequireVacated checks that a host has no domain and no helper's pool, and only these files, each with its note.
func (c *Cluster) RequireVacated(host string, files ...string) {
	c.T.Helper()
	l := c.Hosts[host]
	require.Empty(c.T, l.Virsh(c.T, "list", "--all", "--name"))
	require.NotContains(c.T, l.Virsh(c.T, "pool-list", "--all", "--name"), "pulumi-")
	require.ElementsMatch(c.T, files, c.Files(host))
	notes := l.Exec(c.T, "sh", "-c", "grep -rho '<description>.*' /etc/libvirt/secrets; true")
	require.Len(c.T, strings.FieldsFunc(notes, func(r rune) bool { return r == '\n' }), len(files), notes)
}

// RequireSettled checks that neither a preview nor a refresh finds anything to change.
func (c *Cluster) RequireSettled() {
	c.T.Helper()
	c.RequireNoDiff()
	refreshed := c.Refresh()
	require.Empty(c.T, refreshed.Changes(), refreshed.Text)
	require.Empty(c.T, refreshed.Warnings)
	c.RequireNoDiff()
}

// DestroyAndRequireEmpty destroys the stack, and checks that no host has anything left.
func (c *Cluster) DestroyAndRequireEmpty() {
	c.T.Helper()
	c.Destroy()
	for name, l := range c.Hosts {
		RequireEmptyHost(c.T, l)
		require.Empty(c.T, c.Files(name))
	}
}
