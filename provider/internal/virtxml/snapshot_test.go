package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDescribeSnapshotLeavesTheDomainsDescription(t *testing.T) {
	const head, tail = "<domainsnapshot><name>s</name>", "<domain><name>d</name><description>vm</description></domain></domainsnapshot>"
	described, err := DescribeSnapshot(head+tail, "$1 <")
	require.NoError(t, err)
	assert.Equal(t, head+"<description>$1 &lt;</description>"+tail, described)
	cleared, err := DescribeSnapshot(described, "")
	require.NoError(t, err)
	assert.Equal(t, head+tail, cleared)
}

func TestSnapshotObstacles(t *testing.T) {
	const qcow2 = `<disk type="file"><driver type="qcow2"/><source file="/a"/></disk>`
	const seed = `<disk type="file"><driver type="raw"/><source file="/b"/><readonly/></disk>`
	for obstacle, body := range map[string]string{
		"no writable disk": `<devices>` + seed + `</devices>`,
		"UEFI":             `<os firmware="efi"/><devices>` + qcow2 + seed + `</devices>`,
		"shared folder":    `<devices>` + qcow2 + `<filesystem type="mount"/></devices>`,
	} {
		def, err := ParseDomain(`<domain id="1">` + body + `</domain>`)
		require.NoError(t, err)
		obstacles := SnapshotObstacles(def)
		require.Len(t, obstacles, 1, obstacle)
		assert.Contains(t, obstacles[0], obstacle)
	}
}
