package discover

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/query"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

func named(k kind, name string) object {
	return object{kind: k, Entry: query.Entry[struct{}]{Object: query.Object{ID: "id of " + name, Name: name}}}
}

func TestWhySkipped(t *testing.T) {
	entry := func(e query.Entry[struct{}]) object { return object{kind: domainKind, Entry: e} }
	created, imported := entry(query.Entry[struct{}]{Created: true}), entry(query.Entry[struct{}]{Owner: "p/dev"})
	for name, c := range map[string]struct {
		found  object
		chosen options
		want   string
	}{
		"hand-made":                  {found: named(domainKind, "clean-traffic")},
		"stock filter":               {found: named(filterKind, "clean-traffic"), want: "libvirt comes with it"},
		"created":                    {found: created, want: "a stack manages it"},
		"created, any stack":         {found: created, chosen: options{all: true}},
		"created, a nameless stack":  {found: created, chosen: options{importedBy: []string{""}}, want: "a stack manages it"},
		"imported":                   {found: imported, want: "stack p/dev manages it"},
		"imported by that stack":     {found: imported, chosen: options{importedBy: []string{"p/dev"}}},
		"imported by another":        {found: imported, chosen: options{importedBy: []string{"p/prod"}}, want: "stack p/dev manages it"},
		"an obstacle outlasts --all": {found: entry(query.Entry[struct{}]{Obstacle: "broken"}), chosen: options{all: true}, want: "broken"},
	} {
		reason, _, _ := strings.Cut(c.chosen.whySkipped(c.found), ";")
		assert.Equal(t, c.want, reason, name)
	}
}

func TestPlanGivesParentsAndHosts(t *testing.T) {
	pool, disk := named(poolKind, "vms"), named(volumeKind, "web.img")
	pool.Keys = []usage.Key{{Kind: usage.Pool, Name: "vms"}}
	disk.Uses = pool.Keys
	volumeIn := func(chosen options) importedResource {
		file, _ := plan("p", inventory{objects: []object{pool, disk}}, chosen)
		return file.Resources[len(file.Resources)-1]
	}
	assert.Equal(t, importedResource{Type: "p:index:Volume", Name: "volumeWebImg", ID: "east::id of web.img", Parent: "poolVms"},
		volumeIn(options{hostName: "east"}))
	assert.Empty(t, volumeIn(options{flat: true}).Parent)
	assert.Empty(t, volumeIn(options{excluded: []string{"vms"}}).Parent)
}

func TestNamesAreVariablesAndDoNotDependOnTheOrder(t *testing.T) {
	random, parts := rand.New(rand.NewPCG(1, 2)), []string{"a", "A", "b", "1", "-", "_", " ", ".", "é", "日", "class", "$"}
	for range 200 {
		objects := make([]object, 30)
		for i := range objects {
			var name strings.Builder
			for range 1 + random.IntN(3) {
				name.WriteString(parts[random.IntN(len(parts))])
			}
			objects[i] = named(kinds[random.IntN(2)], name.String())
			objects[i].ID = fmt.Sprint(i)
		}
		names, seen := resourceNames(objects), map[string]bool{}
		for _, name := range names {
			require.Regexp(t, `^(pool|volume)[A-Z0-9][A-Za-z0-9]*$`, name)
			require.NotContains(t, seen, strings.ToLower(name))
			seen[strings.ToLower(name)] = true
		}
		slices.Reverse(objects)
		slices.Reverse(names)
		require.Equal(t, names, resourceNames(objects))
	}
}

func TestEachObjectIsDeeperThanAllThatItUses(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		objects, order := make([]object, 20), random.Perm(20)
		for rank, i := range order {
			objects[i].Keys = []usage.Key{usage.FileKey(fmt.Sprint(i))}
			for range min(rank, random.IntN(4)) {
				objects[i].Uses = append(objects[i].Uses, objects[order[random.IntN(rank)]].Keys...)
			}
		}
		parent, depths := parents(objects), map[usage.Key]int{}
		for i, o := range objects {
			for at := i; at != noParent; at = parent[at] {
				depths[o.Keys[0]]++
			}
		}
		for _, o := range objects {
			for _, used := range o.Uses {
				require.Greater(t, depths[o.Keys[0]], depths[used])
			}
		}
	}
}

func TestACycleOfBackingFilesGivesNoCycleOfParents(t *testing.T) {
	a, b := []usage.Key{usage.FileKey("a")}, []usage.Key{usage.FileKey("b")}
	objects := []object{{Entry: query.Entry[struct{}]{Keys: a, Uses: b}}, {Entry: query.Entry[struct{}]{Keys: b, Uses: slices.Concat(a, b)}}}
	assert.Equal(t, []int{1, noParent}, parents(objects))
}
