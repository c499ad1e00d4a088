package discover

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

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
		into   stack
		chosen options
		want   string
	}{
		"hand-made":                  {found: named(domainKind, "clean-traffic")},
		"stock filter":               {found: named(filterKind, "clean-traffic"), want: "libvirt comes with it"},
		"created":                    {found: created, want: "a stack manages it"},
		"created, with --all":        {found: created, chosen: options{all: true}},
		"imported":                   {found: imported, want: "stack p/dev manages it"},
		"let go by this stack":       {found: imported, into: stack{name: "p/dev"}},
		"imported by another":        {found: imported, into: stack{name: "p/prod"}, want: "stack p/dev manages it"},
		"an obstacle outlasts --all": {found: entry(query.Entry[struct{}]{Obstacle: "broken"}), chosen: options{all: true}, want: "broken"},
		"in the state, with --all": {
			found: named(poolKind, "a"), into: stack{has: map[string]existingResource{"id of a": {}}}, chosen: options{all: true},
			want: "the stack has it",
		},
	} {
		reason, _, _ := strings.Cut(c.chosen.whySkipped(c.found, c.into), ";")
		assert.Equal(t, c.want, reason, name)
	}
}

func TestPlanGivesParentsAndHosts(t *testing.T) {
	pool, disk := named(poolKind, "vms"), named(volumeKind, "wéb.img")
	pool.Keys = []usage.Key{{Kind: usage.Pool, Name: "vms"}}
	disk.Uses = pool.Keys
	volumeIn := func(chosen options) importedResource {
		file, _ := plan("p", inventory{objects: []object{pool, disk}}, stack{}, chosen)
		return file.Resources[len(file.Resources)-1]
	}
	assert.Equal(t, importedResource{Type: "p:index:Volume", Name: "volumeEastWebImg", ID: "east::id of wéb.img", Parent: "poolEastVms"},
		volumeIn(options{hostName: "east"}))
	assert.Empty(t, volumeIn(options{flat: true}).Parent)
	assert.Empty(t, volumeIn(options{excluded: []string{"vms"}}).Parent)
}

func TestPlanWarnsOfAnOrderThatNoParentCanGive(t *testing.T) {
	const vmURN = "urn:pulumi:dev::site::p:index:Domain::domainWeb"
	for name, c := range map[string]struct {
		vmOwner, diskOwner string
		inStack            string
		want               string
	}{
		"both are new":                 {},
		"the disk is first":            {diskOwner: "site/dev", want: `domain "web" uses volume "/root" of stack site/dev; to import`},
		"the disk is first, and known": {diskOwner: "site/dev", inStack: "id of root"},
		"the VM is first":              {vmOwner: "site/dev", want: `domain "web" of stack site/dev uses volume "/root"; to import`},
		"the VM is first, and known":   {vmOwner: "site/dev", inStack: "id of web", want: `the dependsOn option of "domainWeb"`},
		"the VM is another stack's":    {vmOwner: "site/prod", inStack: "id of something else"},
	} {
		vm, disk := named(domainKind, "web"), named(volumeKind, "root")
		disk.Keys = []usage.Key{{Kind: usage.Pool, Name: "one key"}, {Kind: usage.Pool, Name: "another"}}
		vm.Uses, vm.Owner, disk.Owner = disk.Keys, c.vmOwner, c.diskOwner
		var into stack
		var chosen options
		if c.inStack != "" {
			into, chosen.stateFile = stack{name: "site/dev", has: map[string]existingResource{c.inStack: {urn: vmURN, depth: 1}}}, "state.json"
		}
		_, report := plan("p", inventory{objects: []object{disk, vm}}, into, chosen)
		assert.Contains(t, report, c.want, name)
		assert.Equal(t, min(len(c.want), 1), strings.Count(report, "warning: "), name)
	}
}

func TestAStateIsReadHoweverItWasSaved(t *testing.T) {
	const state = `{"version": 3, "deployment": {"resources": [
		{"urn": "urn:pulumi:dev::p::pulumi:pulumi:Stack::p-dev", "type": "pulumi:pulumi:Stack"},
		{"urn": "urn:pulumi:dev::p::x:index:Pool::a", "type": "x:index:Pool", "id": "1",
			"parent": "urn:pulumi:dev::p::pulumi:pulumi:Stack::p-dev"},
		{"urn": "urn:pulumi:dev::p::x:index:Volume::b", "type": "x:index:Volume", "id": "2",
			"dependencies": ["urn:pulumi:dev::p::x:index:Pool::a"]},
		{"urn": "urn:pulumi:dev::p::x:index:Volume::c", "type": "x:index:Volume", "id": "3", "outputs": {"host": "east"}},
		{"urn": "urn:pulumi:dev::p::x:index:Volume::d", "type": "x:index:Volume", "id": "4", "external": true}]}}`
	read := func(text string) (stack, error) {
		file := filepath.Join(t.TempDir(), "state.json")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		return readStack(file, "x", "")
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(state)
	require.NoError(t, err)
	for _, text := range []string{state, "\ufeff" + strings.ReplaceAll(state, "\n", "\r\n"), wide} {
		got, err := read(text)
		require.NoError(t, err)
		assert.Equal(t, stack{name: "p/dev", names: []string{"p-dev", "a", "b", "c", "d"}, has: map[string]existingResource{
			"1": {urn: "urn:pulumi:dev::p::x:index:Pool::a", depth: 1}, "2": {urn: "urn:pulumi:dev::p::x:index:Volume::b", depth: 2},
		}}, got)
	}
	for _, text := range []string{"", state[:100], `{"resources": []}`, `{"deployment": {"resources": [{"urn": "a"}]}}`} {
		_, err := read(text)
		assert.ErrorContains(t, err, "pulumi stack export")
	}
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
		names, seen := resourceNames(objects, "", []string{"poola"}), map[string]bool{"poola": true}
		for _, name := range names {
			require.Regexp(t, `^(pool|volume)[A-Z0-9][A-Za-z0-9]*$`, name)
			require.NotContains(t, seen, strings.ToLower(name))
			seen[strings.ToLower(name)] = true
		}
		slices.Reverse(objects)
		slices.Reverse(names)
		require.Equal(t, names, resourceNames(objects, "", []string{"poola"}))
	}
}

func TestEachObjectIsDeeperThanAllThatItUses(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		objects, order := make([]member, 20), random.Perm(20)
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
	objects := make([]member, 2)
	objects[0].Keys, objects[0].Uses, objects[1].Keys, objects[1].Uses = a, b, b, slices.Concat(a, b)
	assert.Equal(t, []int{1, noParent}, parents(objects))
}
