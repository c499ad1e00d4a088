package inputs

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

const iqn = "iqn.2020-01.invalid:"

var withISCSI = props{"type": "iscsi", "source": props{"hosts": list{props{"name": "localhost"}}, "target": iqn + "{name}"}}

var _ = walkInputs("Pool", inputTable{
	look: func(s *harness.Stack, pool apitype.ResourceV3) string {
		return poolUsage.ReplaceAllString(virshSays("pool-dumpxml --inactive ID; pool-info ID")(s, pool), "")
	},
	cases: []inputCase{
		vary("name", nil, "{name}").replaces("<name>{name}</name>"),
		vary("type", nil, "floppy").refused(`"floppy" is not allowed`),
		vary("path", nil, "{dir}").replaces("<path>{dir}</path>"),
		vary("autostart", nil, false).shows("Autostart: no"),

		vary("source.devices", list{"{loop1}"}, list{"{loop2}"}).with(props{"type": "fs"}).needing(loopDevices).
			replaces("<device path='{loop2}'"),
		vary("source.format", nil, "ext4").with(props{"type": "fs", "source.devices": list{"{loop3}"}}).needing(loopDevices).
			replaces("<format type='ext4'/>"),

		vary("source.name", "{name}", "other-group").with(props{"type": "logical"}).defines("<name>other-group</name>"),
		vary("source.dir", "/a", "/b").with(props{"type": "netfs", "source.hosts[0].name": "localhost"}).defines("<dir path='/b'/>"),
		vary("source.hosts[0].name", "localhost", "127.0.0.2").with(withISCSI).defines("<host name='127.0.0.2'"),
		vary("source.hosts[0].port", nil, 3261).with(withISCSI).defines("port='3261'"),
		vary("source.target", iqn+"{name}", iqn+"other").with(props{"type": "iscsi", "source.hosts[0].name": "localhost"}).
			defines("<device path='" + iqn + "other'/>"),
		vary("source.initiator", nil, iqn+"me").with(withISCSI).defines("<iqn name='" + iqn + "me'/>"),
		vary("source.auth.username", "alice", "bob").with(withISCSI).with(props{"source.auth.secretId": "chap"}).defines("username='bob'"),
		vary("source.auth.secretId", "chap", "other").with(withISCSI).with(props{"source.auth.username": "alice"}).
			defines("<secret usage='other'/>"),
		namesItsHost(),
	},
})

// poolUsage matches the figures that follow the free space of the machine's disk.
var poolUsage = regexp.MustCompile(`<allocation.*</available>|Allocation:.*`)

var _ = walkInputs("Volume", inputTable{
	site: func(s *harness.Stack) {
		s.Set("origin", "Volume", props{"pool": "${pool.name}", "size": "3MiB"})
		for _, content := range []string{"one", "two"} {
			file := filepath.Join(s.Dir, content+".raw")
			require.NoError(s.T, os.WriteFile(file, harness.TinyImage(content), 0o600))
		}
	},
	base: props{"pool": "${pool.name}", "size": "4MiB", "allowReplace": true},
	look: func(s *harness.Stack, volume apitype.ResourceV3) string {
		return volumeTimes.ReplaceAllString(virshSays("vol-dumpxml ID")(s, volume), "")
	},
	cases: []inputCase{
		vary("name", nil, "{name}").replaces("<name>{name}</name>"),
		vary("pool", "${pool.name}", "${pool2.name}").in(poolOfFile).shows("${pool2.name}"),
		vary("pool", "${pool.name}", "${pool.id}").inert(),
		vary("size", "4MiB", "8MiB").shows(">8388608</capacity>"),
		vary("format", nil, "raw").replaces("<format type='raw'/>"),
		vary("source", "{stack}/one.raw", "{stack}/two.raw").in(volumeContent).replaces("image two"),
		vary("checksum", nil, tinyChecksum("one")).with(props{"source": "{stack}/one.raw"}).inert(),
		vary("checksum", tinyChecksum("one"), tinyChecksum("two")).with(props{"source": "{stack}/one.raw"}).
			and(props{"source": "{stack}/two.raw"}).in(volumeContent).replaces("image two"),
		vary("unpack", nil, false).with(props{"source": "{stack}/one.raw"}).and(props{"source": "{stack}/two.raw"}).
			in(volumeContent).replaces("image two"),
		vary("backingVolumeId", nil, "${origin.id}").replaces("<backingStore> <path>${origin.path}</path>"),
		vary("cloneOf", nil, "${origin.id}").and(props{"size": "3MiB"}).replaces(">3145728</capacity>"),
		vary("permissions.owner", "107", nil).inert(),
		vary("permissions.group", nil, 107).with(props{"permissions.owner": 107}).refused("run `chgrp 107` on"),
		vary("permissions.mode", nil, "0600").inert(),
		vary("allowReplace", true, false).inert(),
		namesItsHost(),
	},
})

// volumeTimes matches a volume's timestamps, and what libvirt adds at its first rescan of the pool, which another case
// may cause.
var volumeTimes = regexp.MustCompile(`<timestamps>.*?</timestamps>| <clusterSize.*?</clusterSize>| <features/>`)

func tinyChecksum(content string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(harness.TinyImage(content)))
}

// poolOfFile names the pool that has a volume's file, which after a move is not at its ID.
func poolOfFile(s *harness.Stack, volume apitype.ResourceV3) string {
	return s.Lab.Virsh(s.T, "vol-pool", fmt.Sprint(volume.Outputs["path"]))
}

// volumeContent is the text in a volume's file.
func volumeContent(s *harness.Stack, volume apitype.ResourceV3) string {
	return s.Lab.Exec(s.T, "grep", "--text", "--only-matching", "--extended-regexp", "[[:print:]]{4,}", string(volume.ID))
}

var _ = walkInputs("CloudInitDisk", inputTable{
	base: props{"pool": "${pool.name}"},
	look: volumeContent,
	cases: []inputCase{
		vary("name", nil, "{name}").in(virshSays("vol-name ID")).replaces("{name}-"),
		vary("pool", "${pool.name}", "${pool2.name}").in(poolOfFile).shows("${pool2.name}"),
		vary("permissions.owner", nil, 107).in(virshSays("vol-dumpxml ID")).replaces("<owner>107</owner>"),
		vary("permissions.group", nil, "108").in(virshSays("vol-dumpxml ID")).replaces("<group>108</group>"),
		vary("permissions.mode", nil, "0640").in(virshSays("vol-dumpxml ID")).with(props{"name": "{name}"}).replaces("<mode>0640</mode>"),
		vary("userData", nil, "#cloud-config\nlocale: C").replaces("locale: C"),
		vary("metaData", nil, "zone: attic").replaces("zone: attic"),
		vary("networkConfig", nil, "version: 2").replaces("version: 2"),
		vary("vendorData", nil, "#cloud-config\ntimezone: UTC").replaces("timezone: UTC"),
		vary("hostname", nil, "web").replaces(`local-hostname: "web"`),
		vary("instanceId", nil, "first").replaces(`instance-id: "first"`),
		namesItsHost(),
	},
})
