package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// These tests of the VirtualMachine component boot no guest.

func imageFile(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "image")
	require.NoError(t, os.WriteFile(file, harness.TinyImage(content), 0o600))
	return file
}

// newIdleMachine declares "vm", which is off, with "pool" and "net".
func newIdleMachine(t *testing.T, inputs props) (*harness.Stack, lab.Subnet) {
	t.Helper()
	s := harness.NewStack(t)
	subnet := s.Lab.Subnet(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("net", "Network", props{"addresses": list{subnet.CIDR()}})
	s.Set("vm", "VirtualMachine", harness.IdleVM(props{
		"image": imageFile(t, "first"), "pool": "${pool.name}", "network": "${net.name}", "running": false,
	}))
	s.Patch("vm", inputs)
	return s, subnet
}

func TestVirtualMachineTakesWhatADomainTakes(t *testing.T) {
	t.Parallel()
	name := lab.UniqueName("node")
	s, subnet := newIdleMachine(t, props{
		"name": name, "tags": props{"pool": "${pool.id}"}, "autostart": true, "machine": "q35", "firmware": props{"type": "uefi"},
		"maxVcpus": 4, "hostname": "db1", "instanceId": "fixed", "networkConfig": "version: 2", "network": nil, "allowReplace": true,
		"dataDisks": list{props{"name": "data", "size": "1MiB"}, props{"name": "shared", "volumeId": "${shared.id}"}},
	})
	s.Set("shared", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Patch("vm", props{"interfaces": list{props{"network": "${net.id}", "addresses": list{subnet.Host(9)}}, props{"user": props{}}}})
	assert.Equal(t, "create", s.Preview().Ops["vm-data-data"])
	s.Up()

	assert.Regexp(t, `(?s)Autostart: +enable.*`+s.ID("pool")+`.*>4</vcpu>.*<serial>data<.*<serial>shared<.*type='user'`,
		s.Lab.Virsh(t, "dominfo "+name+"; dumpxml "+name))
	assert.Equal(t, "efi", s.Lab.SavedDomain(t, name).OS.Firmware)
	harness.AssertNetworkXML(t, s.Lab, s.ID("net"), subnet.Host(9))
	assert.Regexp(t, `(?s)"fixed".*"db1".*version: 2`, s.Lab.Exec(t, "bsdtar", "-xOf", s.ID("vm-seed"), "meta-data")+
		s.Lab.Exec(t, "bsdtar", "-xOf", s.ID("vm-seed"), "network-config"))
	assert.Equal(t, props{"data": s.ID("vm-data-data"), "shared": s.ID("shared")}, s.ComponentOutputs("vm")["dataVolumeIds"])

	s.Patch("vm", props{"image": imageFile(t, "second")})
	assert.Equal(t, map[string]string{"vm-disk": "replace", "vm": "update"}, s.Up().Changes())
	assert.Equal(t, s.ID("vm-disk"), s.Lab.SavedDomain(t, name).Devices.Disks[0].Source.File.File)
	assert.Empty(t, s.Refresh().Changes())

	s.Set("pool2", "Pool", props{"path": lab.PoolPath()})
	s.Patch("vm", props{"pool": "${pool2.name}"})
	assert.Equal(t, map[string]string{"pool2": "create", "vm-disk": "update", "vm-data-data": "update", "vm-seed": "update"}, s.Up().Changes())
	assert.Len(t, filesOf(s, "pool2"), 3)
	assert.Subset(t, slices.Collect(maps.Values(harness.SourcesByTarget(s.Lab.SavedDomain(t, name)))), filesOf(s, "pool2"))
}

func TestVirtualMachineMessagesNameItsOwnInputs(t *testing.T) {
	t.Parallel()
	s, _ := newIdleMachine(t, props{
		"diskSize": "2MiB", "sshKeys": list{aliceKey, bobKey}, "dataDisks": list{props{"name": "data", "size": "2MiB"}},
	})
	image := s.Declared("vm")["image"]
	s.Patch("vm", props{"image": "/missing/source/size.img"})
	s.UpFails("image: open /missing/source/size.img")
	s.Patch("vm", props{"image": image})
	s.Up()

	s.Patch("vm", props{"diskSize": "1MiB"})
	s.PreviewFails("diskSize: ")
	s.Patch("vm", props{"diskSize": "2MiB", "image": imageFile(t, "second")})
	s.PreviewFails("image: changing image ")
	s.Patch("vm", props{"image": image, "sshKeys": list{bobKey}, "dataDisks": list{props{"name": "data", "size": "2MiB", "mount": "/srv"}}})
	harness.AssertWarns(t, s.Preview(), "sshKeys: a removed key stays valid", "set instanceId", "dataDisks: the mounts change")
}

func TestVirtualMachinePassesOnItsOptions(t *testing.T) {
	t.Parallel()
	s, _ := newIdleMachine(t, props{"tags": props{"a": "1", "b": "1"}, "sshKeys": list{aliceKey}})
	s.Up()

	s.Patch("vm", props{
		"image": imageFile(t, "second"), "checksum": "sha256:" + strings.Repeat("0", 64), "sshKeys": list{bobKey},
		"tags": props{"a": "2", "b": "2"},
	})
	ignored := harness.IgnoreChanges("image", "sshKeys", "tags.a")
	s.Set("vm", "VirtualMachine", s.Declared("vm"), ignored)
	previewed := s.Preview()
	assert.Equal(t, map[string]string{"vm": "update"}, previewed.Changes())
	assert.Equal(t, map[string]string{"tags.b": "update"}, previewed.Diffs["vm"])

	// The image cannot boot, so no lease comes.
	s.Patch("vm", props{"running": true})
	s.Set("vm", "VirtualMachine", s.Declared("vm"), ignored, harness.WithOption(pulumi.Timeouts(&pulumi.CustomTimeouts{Update: "5s"})))
	s.UpFails("timed out")
}

func TestVirtualMachineWarnsOfWhatItsPreviewCannotShow(t *testing.T) {
	t.Parallel()
	s, _ := newIdleMachine(t, props{"agent": true, "sshKeys": list{aliceKey}, "dataDisks": list{props{"name": "data", "size": "1MiB"}}})
	s.Up()

	s.Set("later", "Pool", props{"path": lab.PoolPath()})
	s.Patch("vm", props{"agent": false, "sshKeys": list{bobKey}, "dataDisks": list{props{"name": "${later.id}", "size": "1MiB"}}})
	harness.AssertWarns(t, s.Preview(), "every key that the account has now stays valid", "dataDisks is not known yet")
}
