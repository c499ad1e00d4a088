package tests

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"
)

var _ = walkInputs("Pool", inputTable{
	look: func(s *stack, pool apitype.ResourceV3) string {
		return poolUsage.ReplaceAllString(virshSays("pool-dumpxml --inactive ID; pool-info ID")(s, pool), "")
	},
	cases: []inputCase{
		vary("name", nil, "{name}").replaces("<name>{name}</name>"),
		vary("type", nil, "floppy").refused("floppy"),
		vary("path", nil, "{dir}").replaces("<path>{dir}</path>"),
		vary("autostart", nil, false).shows("Autostart: no"),
		vary("source.devices", nil, nil).provenBy(TestFileSystemPoolNeverHarmsItsDevice),
		vary("source.format", nil, "ext4").provenBy(TestFileSystemPoolNeverHarmsItsDevice),
		neverStarted("source.name"),
		neverStarted("source.hosts[0].name"),
		neverStarted("source.hosts[0].port"),
		neverStarted("source.dir"),
		neverStarted("source.target"),
		neverStarted("source.initiator"),
		neverStarted("source.auth.username"),
		neverStarted("source.auth.secretId"),
	},
})

// neverStarted marks an input whose storage the lab lacks. It is read from a real definition and its change is
// previewed, and package virtxml checks its XML against libvirt's schema, but no pool ever runs with it.
func neverStarted(path string) inputCase {
	return vary(path, nil, nil).provenBy(TestPoolsThatTheLabCannotStart)
}

// poolUsage follows the free space of the machine's disk.
var poolUsage = regexp.MustCompile(`<allocation.*</available>|Allocation:.*`)

var _ = walkInputs("Volume", inputTable{
	site: func(s *stack) {
		s.Set("origin", "Volume", props{"pool": "${pool.name}", "size": "3MiB"})
		for _, content := range []string{"one", "two"} {
			file := filepath.Join(s.Dir, content+".raw")
			require.NoError(s.t, os.WriteFile(file, tinyImage(content), 0o600))
		}
	},
	base: props{"pool": "${pool.name}", "size": "4MiB", "allowReplace": true},
	look: func(s *stack, volume apitype.ResourceV3) string {
		return volumeTimes.ReplaceAllString(virshSays("vol-dumpxml ID")(s, volume), "")
	},
	cases: []inputCase{
		vary("name", nil, "{name}").replaces("<name>{name}</name>"),
		vary("pool", "${pool.name}", "${pool2.name}").replaces("<path>${pool2.path}/"),
		vary("pool", "${pool.name}", "${pool.id}").inert(),
		vary("size", "4MiB", "8MiB").shows(">8388608</capacity>"),
		vary("format", nil, "raw").replaces("<format type='raw'/>"),
		vary("source", "{stack}/one.raw", "{stack}/two.raw").in(volumeContent).replaces("image two"),
		vary("checksum", nil, tinyChecksum("one")).with(props{"source": "{stack}/one.raw"}).inert(),
		vary("checksum", tinyChecksum("one"), tinyChecksum("two")).with(props{"source": "{stack}/one.raw"}).
			and(props{"source": "{stack}/two.raw"}).in(volumeContent).replaces("image two"),
		vary("backingVolumeId", nil, "${origin.id}").replaces("<backingStore> <path>${origin.path}</path>"),
		vary("cloneOf", nil, "${origin.id}").and(props{"size": "3MiB"}).replaces(">3145728</capacity>"),
		vary("allowReplace", true, false).inert(),
	},
})

// volumeTimes also matches what libvirt adds at its first rescan of the pool, which another case may cause.
var volumeTimes = regexp.MustCompile(`<timestamps>.*?</timestamps>| <clusterSize.*?</clusterSize>| <features/>`)

func tinyImage(content string) []byte { return fmt.Appendf(nil, "%-1024s", "image "+content) }

func tinyChecksum(content string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(tinyImage(content)))
}

// volumeContent is the text in a volume's file.
func volumeContent(s *stack, volume apitype.ResourceV3) string {
	return s.Lab.Exec(s.t, "grep", "--text", "--only-matching", "--extended-regexp", "[[:print:]]{4,}", string(volume.ID))
}

var _ = walkInputs("CloudInitDisk", inputTable{
	base: props{"pool": "${pool.name}"},
	look: volumeContent,
	cases: []inputCase{
		vary("name", nil, "{name}").in(virshSays("vol-name ID")).replaces("{name}-"),
		vary("pool", "${pool.name}", "${pool2.name}").in(virshSays("vol-pool ID")).replaces("${pool2.name}"),
		vary("userData", nil, "#cloud-config\nlocale: C").replaces("locale: C"),
		vary("metaData", nil, "zone: attic").replaces("zone: attic"),
		vary("networkConfig", nil, "version: 2").replaces("version: 2"),
		vary("vendorData", nil, "#cloud-config\ntimezone: UTC").replaces("timezone: UTC"),
		vary("hostname", nil, "web").replaces(`local-hostname: "web"`),
		vary("instanceId", nil, "first").replaces(`instance-id: "first"`),
	},
})
