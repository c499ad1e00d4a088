package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestFileSystemPoolNeverHarmsItsDevice(t *testing.T) {
	t.Parallel()
	l := lab.Require(t)
	device, made, existing := harness.LoopDevice(t, l), lab.PoolPath(), lab.PoolPath()
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"type": "fs", "path": made, "source": props{"devices": list{device}}})
	s.UpFails("never formats")
	l.Exec(t, "cmp", "--bytes", "16M", device, "/dev/zero")
	l.Exec(t, "test", "!", "-e", made)

	l.Exec(t, "mkfs.ext4", "-q", device)
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "name": "kept", "size": "1MiB"}, harness.RetainOnDelete())
	s.Up()
	assert.Equal(t, device, l.Exec(t, "findmnt", "--noheadings", "--output", "SOURCE", made))
	assert.Empty(t, s.Refresh().Changes())

	// Stopping the pool would take the disk from a guest that the stack knows nothing of.
	stranger := transientDomain(t, l, s.ID("disk"))
	s.Remove("disk")
	s.Up()
	s.Patch("pool", props{"path": existing, "source": props{"devices": list{device}, "format": "ext4"}})
	l.Exec(t, "mkdir", existing)
	s.UpFails("in use by the running domains " + stranger)
	l.Virsh(t, "destroy", stranger)

	assert.Equal(t, "delete-replaced pool", s.Up().Steps[0])
	assert.Equal(t, "ext4", l.Pool(t, s.ID("pool")).Source.Format.Type)
	l.Exec(t, "test", "!", "-e", made, "-a", "-f", existing+"/kept")

	s.Destroy()
	assert.Empty(t, l.Exec(t, "ls", existing))
	assert.Contains(t, l.Exec(t, "debugfs", "-R", "ls", device), "kept")
}

// transientDomain starts a paused domain that holds a qcow2 file open, and returns its name.
func transientDomain(t *testing.T, l *lab.Lab, disk string) string {
	t.Helper()
	name := lab.UniqueName("stranger")
	l.Virsh(t, "create", "--paused", harness.XMLFile(t, fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory unit="MiB">16</memory>
		<os><type machine="pc">hvm</type></os><devices><disk type="file"><driver type="qcow2"/><source file="%s"/>
		<target dev="vda"/></disk></devices></domain>`, name, disk)))
	t.Cleanup(func() { _, _ = l.TryVirsh("destroy", name) })
	return name
}

// The lab has no NFS server, iSCSI target or LVM, so these pools are defined, imported and previewed, and never started.
func TestPoolsThatTheLabCannotStart(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	unique := lab.UniqueName("x")
	iqn, login := "iqn.2020-01.invalid:"+unique, props{"username": "alice", "secretId": unique}
	pools := map[string]struct {
		xml         string
		read, moved props
	}{
		"netfs": {
			xml:   `<source><host name="nas.invalid"/><dir path="/%[1]s"/><format type="nfs"/></source><target><path>/mnt/%[1]s</path></target>`,
			read:  props{"hosts": list{props{"name": "nas.invalid"}}, "dir": "/" + unique, "format": "nfs"},
			moved: props{"hosts": list{props{"name": "other.invalid"}}, "dir": "/other"},
		},
		"logical": {xml: `<source><name>%s</name></source>`, read: props{"name": unique}, moved: props{"name": "other"}},
		"iscsi": {
			xml: `<source><host name="san.invalid" port="3261"/><device path="iqn.2020-01.invalid:%[1]s"/>
			<initiator><iqn name="iqn.2020-01.invalid:me"/></initiator><auth type="chap" username="alice"><secret usage="%[1]s"/></auth>
			</source><target><path>/dev/disk/by-path</path></target>`,
			read: props{
				"hosts": list{props{"name": "san.invalid", "port": 3261.0}}, "target": iqn, "initiator": "iqn.2020-01.invalid:me", "auth": login,
			},
			moved: props{
				"hosts": list{props{"name": "san.invalid"}}, "target": iqn + "2", "initiator": "iqn.2020-01.invalid:you",
				"auth": props{"username": "bob", "secretId": "other"},
			},
		},
	}
	var objects []harness.Existing
	for kind, pool := range pools {
		body := fmt.Sprintf(pool.xml, unique)
		s.Lab.Virsh(t, "pool-define", harness.XMLFile(t, fmt.Sprintf(`<pool type="%s"><name>%[1]s-%s</name>%s</pool>`, kind, unique, body)))
		objects = append(objects, harness.Existing{Name: kind, Kind: "Pool", ID: kind + "-" + unique})
	}
	s.Import(objects...)
	assert.Empty(t, s.Preview().Diffs)
	for kind, pool := range pools {
		assert.Equal(t, pool.read, s.Inputs(kind)["source"])
		s.Patch(kind, props{"source": pool.moved, "path": nil})
	}
	assert.Equal(t, map[string]map[string]string{
		"netfs":   {"source.hosts[0].name": "update-replace", "source.dir": "update-replace"},
		"logical": {"source.name": "update-replace"},
		"iscsi": {
			"source.hosts[0].port": "delete-replace", "source.target": "update-replace", "source.initiator": "update-replace",
			"source.auth.username": "update-replace", "source.auth.secretId": "update-replace",
		},
	}, s.Preview().Diffs)
	s.Destroy()
	assert.NotContains(t, s.Lab.Virsh(t, "pool-list", "--all"), unique)
}
