package inputs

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

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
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
	content, err := os.ReadFile("../../schema.json")
	require.NoError(t, err)
	var schema packageSchema
	require.NoError(t, json.Unmarshal(content, &schema))
	require.NotEmpty(t, schema.Resources)

	covered := map[string][]string{}
	for kind, table := range inputTables {
		assert.Contains(t, slices.Collect(maps.Keys(schema.Resources)), harness.TypeToken(kind))
		for _, c := range table.cases {
			assert.True(t, c.op != "" || c.refusal != "", "the case for %s.%s expects nothing", kind, c.path)
			assert.NotEqual(t, c.before[c.path], c.after[c.path], "the case for %s.%s changes nothing", kind, c.path)
			covered[harness.TypeToken(kind)] = append(covered[harness.TypeToken(kind)], subscript.ReplaceAllString(c.path, ""))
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
		assert.Empty(t, missing, "these inputs of %s need a case in tests/inputs", token)
	}
}

func TestEveryInputTakesEffect(t *testing.T) {
	t.Parallel()
	skipUnlessChosen(t, nothingMore)
	s := harness.NewStack(t)
	// Rewriting the state after each of several hundred steps would be most of the work.
	s.SetEnv("PULUMI_SKIP_CHECKPOINTS", "true")
	s.SetConfig("libvirt-native:hosts", fmt.Sprintf(`{"here": {"uri": %q}}`, s.Lab.URI))
	site, site2 := s.Lab.Subnet(t), s.Lab.Subnet(t)
	s.Set("pool", "Pool", props{})
	s.Set("pool2", "Pool", props{})
	s.Set("net", "Network", props{"mode": "isolated", "addresses": list{site.CIDR()}})
	s.Set("net2", "Network", props{"mode": "isolated", "addresses": list{site2.CIDR()}})
	walk(t, s, prepareCases(s, nothingMore, "{site}", firstThreeBytes(site), "{site2}", firstThreeBytes(site2)))
}

func TestEveryInputTakesEffectWithPasst(t *testing.T) {
	t.Parallel()
	skipUnlessChosen(t, passt)
	s := harness.NewStack(t)
	if !s.Lab.IsModern() {
		t.Skip("needs a modern lab")
	}
	s.Set("pool", "Pool", props{})
	walk(t, s, prepareCases(s, passt))
}

func TestEveryInputTakesEffectInAGuest(t *testing.T) {
	t.Parallel()
	skipUnlessChosen(t, freeGuests, balancers)
	s := harness.NewStack(t)
	s.ReserveGuests(2)
	s.DeclareSite()
	for _, guest := range []string{"front", "back"} {
		s.DeclareGuest(guest, props{"waitFor": props{"agent": true}})
	}
	for _, c := range prepareCases(s, freeGuests) {
		walk(t, s, []walkedCase{c})
		if c.shared == "" {
			s.Remove(c.name)
			s.Up()
		}
	}

	s.Set("lb", "lb:LoadBalancer", props{"domainId": "${front.id}"})
	s.Set("lb2", "lb:LoadBalancer", props{"domainId": "${back.id}"})
	walk(t, s, prepareCases(s, balancers))
}

// walk makes each case's object, changes them all in one update, and compares what it sees before and after.
func walk(t *testing.T, s *harness.Stack, cases []walkedCase) {
	t.Helper()
	for _, c := range cases {
		c.declare(s, c.before)
	}
	s.Up()
	before := observe(s, cases)

	for _, c := range cases {
		if c.refusal != "" {
			c.declare(s, c.before, c.after)
			s.UpFails(c.refusal, optup.Target([]string{s.URN(c.name)}))
			c.declare(s, c.before)
		}
	}
	for _, c := range cases {
		if c.refusal == "" {
			c.declare(s, c.before, c.after)
		}
	}
	changes := s.Up().Changes()
	after := observe(s, cases)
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

// observation is what libvirt said about a case's object, and the text to look for with its references filled in.
type observation struct{ id, said, sought string }

func observe(s *harness.Stack, cases []walkedCase) map[string]observation {
	state, seen := s.State(), map[string]observation{}
	for _, c := range cases {
		object := harness.FindResource(state, c.name)
		require.NotNil(s.T, object, c.name)
		sought := harness.ReferencePattern.ReplaceAllStringFunc(c.placeholders.Replace(c.text), func(reference string) string {
			match := harness.ReferencePattern.FindStringSubmatch(reference)
			if match[2] == "id" {
				return s.ID(match[1])
			}
			return s.Output(match[1], match[2])
		})
		seen[c.name] = observation{id: string(object.ID), said: c.look(s, *object), sought: sought}
	}
	return seen
}

func (c walkedCase) assertSeen(t *testing.T, before, after observation) {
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
	return func(s *harness.Stack, object apitype.ResourceV3) string {
		said := s.Lab.Virsh(s.T, strings.ReplaceAll(commands, "ID", fmt.Sprintf("%q", object.ID)))
		return runOfSpace.ReplaceAllString(said, " ")
	}
}

// networkSays looks at the running definition of a network in the stack.
func networkSays(name string) lookAt {
	return func(s *harness.Stack, _ apitype.ResourceV3) string {
		return virshSays("net-dumpxml ID")(s, *s.Resource(name))
	}
}
