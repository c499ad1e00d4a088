package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const gib = 1 << 30

// threeHosts has "a" with 6 GiB uncommitted and a member of "web", "b" with 4 GiB and more CPUs, and "c", which is draining.
func threeHosts() []*candidate {
	return []*candidate{
		{name: "a", cpus: 2, memoryBytes: 8 * gib, committedBytes: 2 * gib, groups: map[string]string{"first": "web"}},
		{name: "b", cpus: 8, memoryBytes: 4 * gib, groups: map[string]string{}},
		{name: "c", unavailable: "is draining", cpus: 8, memoryBytes: 64 * gib, groups: map[string]string{}},
	}
}

func TestChoose(t *testing.T) {
	for name, c := range map[string]struct {
		key   string
		asked demand
		want  string
	}{
		"the most uncommitted memory":    {want: "a"},
		"away from its group":            {asked: demand{Group: "web"}, want: "b"},
		"another group does not count":   {asked: demand{Group: "db"}, want: "a"},
		"it does not count itself":       {key: "first", asked: demand{Group: "web"}, want: "a"},
		"beside its group, for the room": {asked: demand{Group: "web", MemoryBytes: 5 * gib}, want: "a"},
		"enough CPUs":                    {asked: demand{VCPUs: 4}, want: "b"},
		"among its hosts":                {asked: demand{Hosts: []string{"b", "c"}}, want: "b"},
	} {
		t.Run(name, func(t *testing.T) {
			chosen, err := choose(threeHosts(), c.key, c.asked)
			require.NoError(t, err)
			assert.Equal(t, c.want, chosen.name)
		})
	}
}

func TestADrainReservesRoomForAllOrForNone(t *testing.T) {
	hosts := threeHosts()
	_, unplaced, err := reserveAll(hosts, map[string]demand{"x": {MemoryBytes: 5 * gib}, "y": {MemoryBytes: 5 * gib}})
	require.ErrorContains(t, err, `"c" is draining`)
	assert.Equal(t, "y", unplaced)
	assert.Equal(t, threeHosts(), hosts)

	// In the order of their names, the small one would take the only host that the large one fits.
	reserved, _, err := reserveAll(hosts, map[string]demand{"x": {MemoryBytes: 3 * gib}, "y": {MemoryBytes: 6 * gib}})
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "a"}, []string{reserved["x"].on.name, reserved["y"].on.name})
}
