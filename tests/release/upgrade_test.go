package release

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file goes on with a stack that an earlier release made, from a stored copy of all that it left.

const (
	// storedStackV1 was made by the plugin of commit 2680d3d, and is never renewed.
	storedStackV1 = "../testdata/stack-v1.json"
	storedPool    = "/var/lib/libvirt/images/stored"
)

// storedStack is a stack's state, and what it has in libvirt.
type storedStack struct {
	Deployment apitype.DeploymentV3 `json:"deployment"`
	// Files are the pool's, by name, compressed with gzip.
	Files       map[string][]byte  `json:"files"`
	Definitions []storedDefinition `json:"definitions"`
}

// storedDefinition is an object's XML, and the virsh commands that bring it back, with FILE for the XML's path.
type storedDefinition struct {
	Restore string   `json:"restore"`
	XML     []string `json:"xml"`
}

func declareStoredStack(s *harness.Stack) {
	s.Set("pool", "Pool", props{"name": "stored", "path": storedPool})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	for _, name := range []string{"root", "spare", "shared"} {
		s.Set(name, "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	}
	s.Set("raw", "Volume", props{"pool": "${pool.name}", "format": "raw", "size": "256KiB"})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "name": "data", "size": "1MiB"})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}", "hostname": "db"})
	s.Set("key", "Secret", props{"usage": "ceph", "description": "A key"})
	s.Set("net", "Network", props{"name": "stored", "mode": "open", "addresses": list{"10.17.9.0/24"}})
	s.Set("reservation", "DhcpReservation", props{"network": "${net.name}", "ip": "10.17.9.20", "mac": "52:54:00:aa:bb:cc"})
	s.Set("record", "DnsRecord", props{"network": "${net.id}", "ip": "10.17.9.21", "hostnames": list{"registry"}})
	s.Set("filter", "NetworkFilter", props{"rules": list{props{"action": "drop", "direction": "in", "protocol": "tcp"}}})
	s.Set("db", "Domain", props{
		"name": "db", "type": "qemu", "machine": "pc", "memory": "32MiB", "running": false,
		"disks": list{harness.Disk("root")}, "cloudInit": "${seed.id}",
		"interfaces": list{props{
			"network": "${net.name}", "addresses": list{"10.17.9.10"}, "hostname": "db", "filter": props{"name": "${filter.name}"},
		}},
	})
	s.Set("attachment", "VolumeAttachment", props{"domainId": "${db.id}", "volumeId": "${data.id}"})
	s.Set("snapshot", "Snapshot", props{"domainId": "${db.id}"}, harness.DependsOn("attachment"))
}

// restore gives an empty lab the stored objects, and the stack the stored state as if it had been made there.
func (stored storedStack) restore(t *testing.T, s *harness.Stack) {
	t.Helper()
	l, dir := s.Lab, t.TempDir()
	for name, packed := range stored.Files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".gz"), packed, 0o600))
	}
	l.Exec(t, "cp", "-r", dir, storedPool)
	l.Exec(t, "gunzip", "-r", storedPool)
	for _, definition := range stored.Definitions {
		l.Virsh(t, strings.ReplaceAll(definition.Restore, "FILE", harness.XMLFile(t, strings.Join(definition.XML, "\n"))))
	}

	var capabilities libvirtxml.Caps
	require.NoError(t, capabilities.Unmarshal(l.Virsh(t, "capabilities")))
	route, hostname := sha256.Sum256([]byte(l.URI)), l.Virsh(t, "hostname")
	for _, state := range stored.Deployment.Resources {
		if stamp, stamped := state.Outputs["__host"].(props); stamped {
			stamp["hostname"], stamp["uuid"], stamp["route"] = hostname, capabilities.Host.UUID, hex.EncodeToString(route[:6])
		}
	}
	deployment, err := json.Marshal(stored.Deployment)
	require.NoError(t, err)
	require.NoError(t, s.Engine.Import(t.Context(), apitype.UntypedDeployment{Version: 3, Deployment: deployment}))
}

func TestAStackOfVersion1GoesOnAndGainsProtection(t *testing.T) {
	t.Parallel()
	l := lab.Start(t)
	s, other := harness.NewStackOn(t, l), harness.NewStackOn(t, l)
	readJSON[storedStack](t, storedStackV1).restore(t, s)
	declareStoredStack(s)
	s.RequireNoDiff()

	// The guest of the raw volume writes an overlay's header, before any refresh has recorded its format.
	header := filepath.Join(t.TempDir(), "header")
	l.Exec(t, "qemu-img", "create", "-fqcow2", "-u", "-Fraw", "-b/etc/hostname", header, "1G")
	l.Exec(t, "dd", "conv=notrunc", "if="+header, "of="+s.ID("raw"))
	l.Virsh(t, "pool-refresh", "stored")
	s.Set("new", "Domain", props{"type": "qemu", "running": false, "disks": list{harness.Disk("spare"), harness.Disk("raw")}})
	s.Patch("db", props{"description": "Edited"})
	s.Patch("data", props{"size": "2MiB"})
	s.Patch("seed", props{"hostname": "edited"})
	assert.Equal(t, map[string]string{"new": "create", "db": "update", "data": "update", "seed": "replace"}, s.Up().Changes())
	disks := l.SavedDomain(t, s.ID("new")).Devices.Disks
	assert.Equal(t, []string{"qcow2", "raw"}, []string{disks[0].Driver.Type, disks[1].Driver.Type})
	assert.Equal(t, map[string]string{"vda": s.ID("root"), "vdb": s.ID("data"), "vdz": s.ID("seed")},
		harness.SourcesByTarget(l.SavedDomain(t, "db")))
	assert.EqualValues(t, 2<<20, l.Volume(t, s.ID("data")).Capacity.Value)

	// A refresh records the formats for other stacks too.
	other.Set("vm", "Domain", props{"type": "qemu", "running": false, "disks": list{props{"volumeId": s.ID("shared")}}})
	other.UpFails("nothing records its format")
	assert.Empty(t, s.Refresh().Changes())
	other.Up()
	other.Destroy()

	l.Virsh(t, "vol-delete", s.ID("shared"))
	other.Remove("vm")
	other.Set("namesake", "Volume", props{"pool": "stored", "name": s.Output("shared", "name"), "size": "1MiB"})
	other.Up()
	s.Remove("shared")
	harness.AssertWarns(t, s.Up(), "is not the one that this stack had")
	l.Exec(t, "test", "-e", other.ID("namesake"))
	other.Destroy()

	s.RequireNoDiff()
	s.Destroy()
	harness.RequireEmptyHost(t, l)
}

// TestStoreAStack makes the stored stack of a release. LIBVIRT_STORE_STACK names the file to write, and the release's
// plugin must be in bin/release-plugin.
func TestStoreAStack(t *testing.T) {
	t.Parallel()
	file := os.Getenv("LIBVIRT_STORE_STACK")
	if file == "" {
		t.Skip("stores a release's stack: see CONTRIBUTING.md")
	}
	l := lab.Start(t)
	s := harness.NewStackOn(t, l)
	s.UsePlugin("bin/release-plugin")
	declareStoredStack(s)
	s.Up()

	stored := storedStack{Files: poolFiles(t, l)}
	keep := func(restore string, dump ...string) {
		stored.Definitions = append(stored.Definitions, storedDefinition{Restore: restore, XML: strings.Split(l.Virsh(t, dump...), "\n")})
	}
	keep("pool-define FILE; pool-start stored; pool-autostart stored", "pool-dumpxml", "--inactive", "stored")
	keep("net-define FILE; net-start stored; net-autostart stored", "net-dumpxml", "--inactive", "stored")
	keep("nwfilter-define FILE", "nwfilter-dumpxml", s.ID("filter"))
	for line := range strings.Lines(l.Virsh(t, "secret-list")) {
		keep("secret-define FILE", "secret-dumpxml", strings.Fields(line)[0])
	}
	keep("define FILE", "dumpxml", "--inactive", "db")
	keep("snapshot-create db FILE --redefine --current", "snapshot-dumpxml", "db", s.Output("snapshot", "name"))

	exported, err := s.Engine.Export(t.Context())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(exported.Deployment, &stored.Deployment))
	stored.Deployment.SecretsProviders = nil
	for i := range stored.Deployment.Resources {
		anonymize(&stored.Deployment.Resources[i])
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	require.NoError(t, encoder.Encode(stored))
	for _, local := range []string{l.Root, l.Dir, s.Dir} {
		require.NotContains(t, text.String(), local)
	}
	require.NoError(t, os.WriteFile(file, text.Bytes(), 0o600))
}

func poolFiles(t *testing.T, l *lab.Lab) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for name := range strings.FieldsSeq(l.Exec(t, "ls", storedPool)) {
		packed, err := base64.StdEncoding.DecodeString(l.Exec(t, "sh", "-c", `gzip -n <"$0" | base64`, path.Join(storedPool, name)))
		require.NoError(t, err)
		files[name] = packed
	}
	return files
}
