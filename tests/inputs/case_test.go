package inputs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// inputTable has a case for every input of one kind of resource.
//
// Its strings may refer to shared resources, as in "${pool.name}", and may hold placeholders that differ from case to
// case: {name} is an unused name, {dir} an unused pool directory, and {net} the first three bytes of an unused subnet.
// All cases share the rest: {site} and {site2} begin the subnets of "net" and "net2", {stack} is a directory for files
// that site writes, and {kernel} and {initrd} are the small guest's.
type inputTable struct {
	// site declares what the cases share, besides what their requirement provides.
	site func(*harness.Stack)
	// each declares what cases cannot share. The name that it gets is the placeholder {case}.
	each func(s *harness.Stack, name string)
	// needs is what the cases need, unless they say otherwise.
	needs requirement
	// base is the inputs that each case starts from.
	base  props
	look  lookAt
	cases []inputCase
}

// requirement is what a case needs besides a libvirtd. It decides which test walks the case.
type requirement int

const (
	// nothingMore still has "pool", "pool2", "net" and "net2".
	nothingMore requirement = iota
	// loopDevices are three that hold ext4: {loop1}, {loop2} and {loop3}.
	loopDevices
	// absentStorage is storage that the lab lacks, so the pool is defined and never runs.
	absentStorage
	// passt is a libvirt that can forward ports, which only a modern lab is sure to have.
	passt
	// freeGuests are the running guests "front" and "back", which the case has to itself.
	freeGuests
	// balancers are those guests, which the cases share, with "lb" on "front" and "lb2" on "back".
	balancers
)

// lookAt returns what libvirt says about a resource.
type lookAt func(s *harness.Stack, object apitype.ResourceV3) string

// inputTables is keyed by kinds such as "Domain" or "lb:Pool".
var inputTables = map[string]inputTable{}

// walkInputs registers a table. Call it as `var _ = walkInputs(...)` in a file of the resource's own.
func walkInputs(kind string, table inputTable) bool {
	inputTables[kind] = table
	return true
}

// inputCase changes one input of an object that no other case changes.
type inputCase struct {
	path          string
	before, after props // values by property path
	look          lookAt
	needs         requirement
	shared        string // the resource to change, if the case has none of its own

	op      string // the engine's step
	text    string // what libvirt says only after the change
	refusal string
}

// vary changes the input at a path such as "disks[1].serial". A nil value omits it.
// End the case with shows, replaces, defines, inert or refused.
func vary(path string, from, to any) inputCase {
	return inputCase{path: path, before: props{path: from}, after: props{path: to}}
}

// with sets other inputs, by path, both before and after the change.
func (c inputCase) with(inputs props) inputCase {
	maps.Copy(c.before, inputs)
	return c
}

// and changes other inputs, by path, that have to change along with this one.
func (c inputCase) and(inputs props) inputCase {
	maps.Copy(c.after, inputs)
	return c
}

// in looks somewhere else than the table does.
func (c inputCase) in(look lookAt) inputCase {
	c.look = look
	return c
}

// needing sets what the case needs, in place of its table's requirement.
func (c inputCase) needing(needs requirement) inputCase {
	c.needs = needs
	return c
}

// on changes a resource that the requirement provides, in place of an object of the case's own.
func (c inputCase) on(resource string) inputCase {
	c.shared = resource
	return c
}

// shows expects an update in place, after which libvirt says text for the first time.
func (c inputCase) shows(text string) inputCase {
	c.op, c.text = "update", text
	return c
}

// replaces expects a new object, of which libvirt says text.
func (c inputCase) replaces(text string) inputCase {
	c.op, c.text = "replace", text
	return c
}

// defines expects text in the definition that libvirt holds of a pool on absent storage.
func (c inputCase) defines(text string) inputCase {
	c.op, c.text, c.needs = "create", text, absentStorage
	return c
}

// inert expects an update that changes nothing in libvirt.
func (c inputCase) inert() inputCase {
	c.op = "update"
	return c
}

// refused expects an error and no change. Each such case costs a run of the engine.
func (c inputCase) refused(message string) inputCase {
	c.refusal = message
	return c
}

// walkedCase is a case with an object in the stack.
type walkedCase struct {
	inputCase
	kind, name   string
	base         props
	placeholders *strings.Replacer
}

// prepareCases returns the cases with a requirement, and declares what their tables share. It declares no case's own
// object. The pairs are placeholders and their values. WALK=Domain,Pool keeps it to those kinds.
func prepareCases(s *harness.Stack, needs requirement, pairs ...string) []walkedCase {
	s.T.Helper()
	var cases []walkedCase
	for _, kind := range chosenKinds(s.T) {
		table := inputTables[kind]
		if table.site != nil && table.needs == needs {
			table.site(s)
		}
		for i, c := range table.cases {
			if cmp.Or(c.needs, table.needs) == needs {
				cases = append(cases, newWalkedCase(s, kind, i, pairs))
			}
		}
	}
	return cases
}

func chosenKinds(t *testing.T) []string {
	t.Helper()
	if os.Getenv("WALK") == "" {
		return slices.Sorted(maps.Keys(inputTables))
	}
	kinds := strings.Split(os.Getenv("WALK"), ",")
	require.Subset(t, slices.Collect(maps.Keys(inputTables)), kinds, "WALK names a kind that has no table")
	return kinds
}

// skipUnlessChosen skips the test if WALK leaves it no case with one of the requirements.
func skipUnlessChosen(t *testing.T, needs ...requirement) {
	t.Helper()
	for _, kind := range chosenKinds(t) {
		for _, c := range inputTables[kind].cases {
			if slices.Contains(needs, cmp.Or(c.needs, inputTables[kind].needs)) {
				return
			}
		}
	}
	t.Skip("WALK leaves this test no case")
}

func newWalkedCase(s *harness.Stack, kind string, index int, pairs []string) walkedCase {
	table := inputTables[kind]
	c := walkedCase{inputCase: table.cases[index], kind: kind, base: table.base}
	c.name = fmt.Sprintf("%s-%d", strings.ToLower(strings.ReplaceAll(kind, ":", "-")), index)
	if c.shared != "" {
		c.name, c.base = c.shared, s.Declared(c.shared)
	}
	if c.look == nil {
		c.look = table.look
	}
	if table.each != nil {
		table.each(s, c.name)
	}
	values := append([]string{
		"{name}", lab.UniqueName("walk"), "{dir}", lab.PoolPath(), "{stack}", s.Dir, "{kernel}", s.Lab.Kernel, "{initrd}", s.Lab.Initrd,
		"{case}", c.name,
	}, pairs...)
	if strings.Contains(fmt.Sprint(c.base, c.before, c.after), "{net}") {
		values = append(values, "{net}", firstThreeBytes(s.Lab.Subnet(s.T)))
	}
	c.placeholders = strings.NewReplacer(values...)
	return c
}

func firstThreeBytes(subnet lab.Subnet) string { return strings.TrimSuffix(subnet.Host(0), ".0") }

// declare sets the object's inputs to the base with each layer of values on top.
func (c walkedCase) declare(s *harness.Stack, layers ...props) {
	var inputs any = props{}
	for _, layer := range append([]props{c.base}, layers...) {
		for _, path := range slices.Sorted(maps.Keys(layer)) {
			parsed, err := resource.ParsePropertyPath(path)
			require.NoError(s.T, err)
			inputs = withValueAt(inputs, parsed, layer[path])
		}
	}
	encoded, err := json.Marshal(inputs)
	require.NoError(s.T, err)
	var filled props
	require.NoError(s.T, json.Unmarshal([]byte(c.placeholders.Replace(string(encoded))), &filled))
	s.Set(c.name, c.kind, filled)
}

// withValueAt returns the container with a value at the path. It copies what it changes, since cases share their base.
func withValueAt(container any, path resource.PropertyPath, value any) any {
	if len(path) == 0 {
		return value
	}
	if index, isIndex := path[0].(int); isIndex {
		old, _ := container.(list)
		elements := make(list, max(len(old), index+1))
		copy(elements, old)
		elements[index] = withValueAt(elements[index], path[1:], value)
		return elements
	}
	old, _ := container.(props)
	object, key := props{}, fmt.Sprint(path[0])
	maps.Copy(object, old)
	object[key] = withValueAt(object[key], path[1:], value)
	return object
}
