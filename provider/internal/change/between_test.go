package change

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

type sampleOptions struct {
	On    bool `pulumi:"on,optional" default:"true"`
	Level int  `pulumi:"level,optional" effect:"restart"`
}

type sample struct {
	Name    string            `pulumi:"name,optional" effect:"replace,none"`
	Size    spec.Size         `pulumi:"size,optional" omitted:"keep" effect:"live"`
	MAC     spec.MAC          `pulumi:"mac,optional" effect:"restart"`
	Force   *bool             `pulumi:"force,optional" effect:"none"`
	Options *sampleOptions    `pulumi:"options,optional" omitted:"defaults" effect:"live"`
	List    []string          `pulumi:"list,optional" effect:"restart"`
	Set     []string          `pulumi:"set,optional" order:"any" effect:"live"`
	Tags    map[string]string `pulumi:"tags,optional" effect:"live"`
}

func TestBetween(t *testing.T) {
	type tags = map[string]string
	one := func(path string, kind Kind, effect Effect) Plan {
		return Plan{{Path: path, Kind: kind, Effect: effect}}
	}
	for name, c := range map[string]struct {
		old, next sample
		unknown   field.Paths
		want      Plan
	}{
		"added":                {next: sample{Name: "a"}, want: one("name", Add, Replace)},
		"removed":              {old: sample{Name: "a"}, want: one("name", Delete, Replace)},
		"edited":               {old: sample{Size: "2G"}, next: sample{Size: "2GB"}, want: one("size", Update, Live)},
		"respelled":            {old: sample{Size: "2G", MAC: "52:54:00:AA:BB:CC"}, next: sample{Size: "2048 mib", MAC: "52-54-00-aa-bb-cc"}},
		"omitted and kept":     {old: sample{Size: "2G"}},
		"empty is absent":      {next: sample{List: []string{}, Tags: tags{}}},
		"false is not absent":  {next: sample{Force: new(false)}, want: one("force", Add, None)},
		"defaults spelled out": {next: sample{Options: &sampleOptions{On: true}}},
		"inherited effect":     {next: sample{Options: &sampleOptions{}}, want: one("options.on", Update, Live)},
		"own effect":           {next: sample{Options: &sampleOptions{On: true, Level: 1}}, want: one("options.level", Add, Restart)},
		"list grows":           {old: sample{List: []string{"a"}}, next: sample{List: []string{"a", "b"}}, want: one("list[1]", Add, Restart)},
		"set reordered":        {old: sample{Set: []string{"a", "b"}}, next: sample{Set: []string{"b", "a"}}},
		"set counts repeats":   {old: sample{Set: []string{"a", "b"}}, next: sample{Set: []string{"a", "a"}}, want: one("set[1]", Update, Live)},
		"map loses a key": {
			old: sample{Tags: tags{"a": "", "b.c": ""}}, next: sample{Tags: tags{"a": ""}}, want: one(`tags["b.c"]`, Delete, Live),
		},
		"unknown list": {unknown: field.Paths{"list"}, want: one("list", Update, Restart)},
		"unknown number that decodes as the old one": {
			next: sample{Options: &sampleOptions{On: true}}, unknown: field.Paths{"options.level"}, want: one("options.level", Update, Restart),
		},
	} {
		assert.Equal(t, c.want, Between(c.old, c.next, c.unknown), name)
	}
}

func TestKeepFillsOnlyKeptInputs(t *testing.T) {
	old := sample{Name: "a", Size: "1G"}
	assert.Equal(t, sample{Size: "1G"}, Keep(old, sample{}))
	assert.Equal(t, sample{Size: "2G"}, Keep(old, sample{Size: "2G"}))
}

func TestPlanQueries(t *testing.T) {
	plan := Plan{{Path: "dns.hosts[0]", Effect: Live}, {Path: "dnsmasq", Effect: Restart}, {Path: "dns.enabled", Effect: None}}
	assert.Equal(t, Restart, plan.Effect())
	assert.Equal(t, []string{"dns", "dnsmasq"}, plan.Inputs())
	assert.Equal(t, plan[1:2], plan.Without("dns"))
	assert.Equal(t, plan[:1], plan.Only(Live))
	assert.True(t, plan.Has("dns.hosts[0].ip"))
	assert.False(t, plan.Has("dns.txts"))
	plan.Set("dns", Replace, "")
	assert.Equal(t, []string{"dns"}, plan.Only(Replace).Inputs())
}
