package field

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheEngineReadsOurPaths(t *testing.T) {
	for _, key := range []string{"plain", "a.b", "a b", "0", `say "hi"`, "[1]", "é", ""} {
		path := Key(Key(Index("disks", 2), "tags"), key)
		parsed, err := resource.ParsePropertyPathStrict(path)
		require.NoError(t, err, path)
		assert.Equal(t, resource.PropertyPath{"disks", 2, "tags", key}, parsed)
		assert.Equal(t, "disks", Top(path))
	}
}

func TestJoin(t *testing.T) {
	for _, c := range [][3]string{{"", "a", "a"}, {"a", "", "a"}, {"a", "b[0]", "a.b[0]"}, {"a", `["b c"]`, `a["b c"]`}} {
		assert.Equal(t, c[2], Join(c[0], c[1]))
	}
}

func TestCoversAndTouches(t *testing.T) {
	paths := Paths{"disks[1]", "dns"}
	for path, want := range map[string]struct{ covers, touches bool }{
		"disks[1]":       {covers: true, touches: true},
		"disks[1].bus":   {covers: true, touches: true},
		"dns.hosts[0]":   {covers: true, touches: true},
		`dns["a b"]`:     {covers: true, touches: true},
		"disks":          {covers: false, touches: true},
		"disks[10]":      {},
		"disks[0].bus":   {},
		"dnsmasqOptions": {},
		"disk":           {},
	} {
		assert.Equal(t, want.covers, paths.Covers(path), path)
		assert.Equal(t, want.touches, paths.Touches(path), path)
	}
}
