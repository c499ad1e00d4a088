package network

import (
	"cmp"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func TestPlanEntries(t *testing.T) {
	type entries = []virtxml.HostEntry
	type owners = []string
	lease := virtxml.HostEntry{MAC: "52:54:00:00:00:01", IP: "10.0.0.5", Reserved: true, DHCPOnly: true}
	name, one := virtxml.HostEntry{IP: "10.0.0.5", Hostname: "web"}, entries{lease}
	vm, otherVM := DomainOwner("1"), DomainOwner("2")
	for title, c := range map[string]struct {
		part          virtxml.HostEntry // lease, if omitted
		before, after owners
		change        EntryChange
		removed       bool
		refusal       string
	}{
		"a new entry":                 {change: EntryChange{Owner: "a", Want: one}, after: owners{"a"}},
		"its owner removes it":        {before: owners{"a"}, change: EntryChange{Owner: "a", Had: one}, removed: true},
		"so does one that was killed": {before: owners{"a"}, change: EntryChange{Owner: "a"}, removed: true},
		"a former owner leaves it":    {before: owners{"b"}, change: EntryChange{Owner: "a", Had: one}, after: owners{"b"}},
		"a state alone proves nothing": {
			before: owners{unmarked}, change: EntryChange{Owner: "a", Had: one}, after: owners{unmarked},
		},
		"an earlier release's state does": {
			before: owners{unmarked}, change: EntryChange{Owner: "a", Had: one, Inherited: one}, removed: true,
		},
		"unless another has added the entry since": {
			before: owners{"b"}, change: EntryChange{Owner: "a", Had: one, Inherited: one}, after: owners{"b"},
		},
		"an import takes the place of the owner that it saw": {
			before: owners{"b"}, change: EntryChange{Owner: "a", Had: one, Inherited: one, InheritedFrom: owners{"b"}}, removed: true,
		},
		"twins of an earlier release both stay owners": {
			before: owners{otherVM, unmarked}, after: owners{vm, otherVM},
			change: EntryChange{Owner: vm, Had: one, Inherited: one, Want: one, Shares: true},
		},
		"a resource shares nothing": {before: owners{unmarked}, change: EntryChange{Owner: "a", Want: one}, refusal: "not this resource's"},
		"a domain shares what was made by hand": {
			before: owners{unmarked}, change: EntryChange{Owner: vm, Want: one, Shares: true}, after: owners{vm, unmarked},
		},
		"and leaves it": {
			before: owners{vm, unmarked}, change: EntryChange{Owner: vm, Had: one, Inherited: one}, after: owners{unmarked},
		},
		"two domains share no reservation": {
			before: owners{otherVM}, change: EntryChange{Owner: vm, Want: one, Shares: true}, refusal: "belongs to domain 2",
		},
		"but they may share a name": {
			part: name, before: owners{otherVM}, change: EntryChange{Owner: vm, Want: entries{name}, Shares: true}, after: owners{vm, otherVM},
		},
	} {
		part, before := cmp.Or(c.part, lease), ownerships{}
		before.set(part, c.before...)
		plan, err := planEntries(before, c.change)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, title)
			continue
		}
		require.NoError(t, err, title)
		assert.ElementsMatch(t, c.after, plan.after.of(part), title)
		assert.Equal(t, c.removed, hasPart(plan.remove, part), title)
		if c.removed || len(c.change.Want) > 0 {
			assert.Contains(t, plan.during.of(part), c.change.Owner, "%s: a killed run would forget the entry", title)
		}
	}
}

func TestStoredNoteOfEntries(t *testing.T) {
	stored, err := os.ReadFile("testdata/entries-v1.json")
	require.NoError(t, err)
	var read entryNote
	require.NoError(t, json.Unmarshal(stored, &read))
	parts := virtxml.HostEntry{MAC: "52:54:00:aa:bb:cc", IP: "10.17.9.20", Hostname: "Web", Reserved: true}.Parts()
	assert.Equal(t, []string{DomainOwner("11111111-2222-4333-8444-555555555555"), unmarked}, read.Parts.of(parts[0]))
	assert.Equal(t, []string{"TOKEN", theNetwork}, read.Parts.of(parts[1]))
	written, err := json.Marshal(read)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(written))
}
