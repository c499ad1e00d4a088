package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type schemaProperty struct {
	Ref                  string `json:"$ref"`
	Items                *schemaProperty
	AdditionalProperties *schemaProperty
}

type packageSchema struct {
	Resources map[string]struct {
		InputProperties map[string]schemaProperty
		IsComponent     bool
	}
	Types map[string]struct{ Properties map[string]schemaProperty }
}

// leaves lists the paths, such as "disks.serial", of the properties that have none of their own.
func (p packageSchema) leaves(prefix string, properties map[string]schemaProperty) []string {
	var paths []string
	for name, property := range properties {
		for _, element := range []*schemaProperty{property.Items, property.AdditionalProperties} {
			if element != nil {
				property = *element
			}
		}
		if nested := p.Types[strings.TrimPrefix(property.Ref, "#/types/")].Properties; len(nested) > 0 {
			paths = append(paths, p.leaves(prefix+name+".", nested)...)
		} else {
			paths = append(paths, prefix+name)
		}
	}
	return paths
}

var subscript = regexp.MustCompile(`\[[^]]*]`)

func TestEveryInputHasACase(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("../schema.json")
	require.NoError(t, err)
	var schema packageSchema
	require.NoError(t, json.Unmarshal(content, &schema))
	require.NotEmpty(t, schema.Resources)

	covered := map[string][]string{}
	for kind, table := range inputTables {
		assert.Contains(t, slices.Collect(maps.Keys(schema.Resources)), typeToken(kind))
		for _, c := range table.cases {
			assert.True(t, c.op != "" || c.refusal != "" || c.proof != nil, "the case for %s.%s expects nothing", kind, c.path)
			covered[typeToken(kind)] = append(covered[typeToken(kind)], subscript.ReplaceAllString(c.path, ""))
		}
	}
	for token, declared := range schema.Resources {
		if declared.IsComponent {
			continue // It only passes its inputs on to resources.
		}
		missing := slices.DeleteFunc(schema.leaves("", declared.InputProperties), func(path string) bool {
			return slices.Contains(covered[token], path)
		})
		slices.Sort(missing)
		assert.Empty(t, missing, "these inputs of %s need a case in tests/every_input_*_test.go", token)
	}
}

// TestEveryInputTakesEffect shares its runs among all cases. Set WALK=Domain,Pool to walk only those kinds.
func TestEveryInputTakesEffect(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	// Rewriting the state after each of several hundred steps would be most of the work.
	s.SetEnv("PULUMI_SKIP_CHECKPOINTS", "true")
	cases := declareWalk(s)
	s.Up()
	before := sightings(s, cases)

	for _, c := range cases {
		if c.refusal != "" {
			c.declare(s, c.before, c.after)
			assert.Contains(t, s.UpFails(optup.Target([]string{s.URN(c.name)})).Text, c.refusal, "%s.%s", c.kind, c.path)
			c.declare(s, c.before)
		}
	}
	for _, c := range cases {
		if c.refusal == "" {
			c.declare(s, c.before, c.after)
		}
	}
	changes := s.Up().Changes()
	after := sightings(s, cases)
	for _, c := range cases {
		t.Run(c.kind+"."+c.path, func(t *testing.T) {
			if c.refusal == "" { // The engine may repeat an update that failed, even once it is undone.
				assert.Equal(t, c.op, changes[c.name])
			}
			c.assertSeen(t, before[c.name], after[c.name])
		})
	}
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

func declareWalk(s *stack) []walkedCase {
	site, site2 := s.Lab.Subnet(s.t), s.Lab.Subnet(s.t)
	s.Set("pool", "Pool", props{})
	s.Set("pool2", "Pool", props{})
	s.Set("net", "Network", props{"mode": "isolated", "addresses": list{site.CIDR()}})
	s.Set("net2", "Network", props{"mode": "isolated", "addresses": list{site2.CIDR()}})
	kinds := slices.Sorted(maps.Keys(inputTables))
	if chosen := os.Getenv("WALK"); chosen != "" {
		kinds = strings.Split(chosen, ",")
	}
	var cases []walkedCase
	for _, kind := range kinds {
		table, found := inputTables[kind]
		require.True(s.t, found, "there is no table for %q", kind)
		if table.site != nil {
			table.site(s)
		}
		for i := range table.cases {
			if table.cases[i].proof == nil {
				c := newWalkedCase(s, kind, i, site, site2)
				if table.each != nil {
					table.each(s, c.name)
				}
				c.declare(s, c.before)
				cases = append(cases, c)
			}
		}
	}
	return cases
}

// sighting is what libvirt said about a case's object, and the text to look for with its references filled in.
type sighting struct{ id, said, sought string }

func sightings(s *stack, cases []walkedCase) map[string]sighting {
	state, seen := s.state(), map[string]sighting{}
	for _, c := range cases {
		object := findResource(state, c.name)
		require.NotNil(s.t, object, c.name)
		sought := referencePattern.ReplaceAllStringFunc(c.placeholders.Replace(c.text), func(reference string) string {
			match := referencePattern.FindStringSubmatch(reference)
			if match[2] == "id" {
				return s.ID(match[1])
			}
			return s.Output(match[1], match[2])
		})
		seen[c.name] = sighting{string(object.ID), c.look(s, *object), sought}
	}
	return seen
}

func (c walkedCase) assertSeen(t *testing.T, before, after sighting) {
	t.Helper()
	if c.op != "replace" {
		assert.Equal(t, before.id, after.id)
	}
	if c.text == "" && c.op != "replace" {
		assert.Equal(t, before.said, after.said)
		return
	}
	assert.NotContains(t, before.said, after.sought)
	assert.Contains(t, after.said, after.sought)
}

var runOfSpace = regexp.MustCompile(`\s+`)

// virshSays runs virsh commands, with the object's ID in place of each ID. Its answer is on one line, with single spaces.
func virshSays(commands string) lookAt {
	return func(s *stack, object apitype.ResourceV3) string {
		said := s.Lab.Virsh(s.t, strings.ReplaceAll(commands, "ID", fmt.Sprintf("%q", object.ID)))
		return runOfSpace.ReplaceAllString(said, " ")
	}
}

// networkSays looks at the running definition of a network in the stack.
func networkSays(name string) lookAt {
	return func(s *stack, _ apitype.ResourceV3) string { return virshSays("net-dumpxml ID")(s, *s.Resource(name)) }
}
