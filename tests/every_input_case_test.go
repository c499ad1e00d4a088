package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// inputTable has a case for every input of one kind of resource.
//
// Its strings may refer to shared resources, as in "${pool.name}", and may hold placeholders that differ from case to
// case: {name} is an unused name, {dir} an unused pool directory, and {net} the first three bytes of an unused subnet.
// All cases share the rest: {site} and {site2} begin the subnets of "net" and "net2", {stack} is a directory for files
// that site writes, and {kernel} and {initrd} are the small guest's.
type inputTable struct {
	// site declares what the cases share, besides "pool", "pool2", "net" and "net2".
	site func(*stack)
	// each declares what cases cannot share. The name that it gets is the placeholder {case}.
	each func(s *stack, name string)
	// base is the inputs that each case starts from.
	base  props
	look  lookAt
	cases []inputCase
}

// lookAt returns what libvirt says about a resource.
type lookAt func(s *stack, object apitype.ResourceV3) string

// inputTables is keyed by kinds such as "Domain" or "lb:Pool".
var inputTables = map[string]inputTable{}

// walkInputs registers a table. Call it as `var _ = walkInputs(...)` in a file of the resource's own.
func walkInputs(kind string, table inputTable) bool {
	inputTables[kind] = table
	return true
}

// inputCase changes one input of an object that no other case uses.
type inputCase struct {
	path          string
	before, after props // values by property path
	look          lookAt

	op      string // the engine's step
	text    string // what libvirt says only after the change
	refusal string
	proof   func(*testing.T)
}

// vary changes the input at a path such as "disks[1].serial". A nil value omits it.
// End the case with shows, replaces, inert, refused or provenBy.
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

// provenBy names the test that changes an input which needs a guest, or a host that the lab cannot be.
func (c inputCase) provenBy(test func(*testing.T)) inputCase {
	c.proof = test
	return c
}

// walkedCase is a case with an object in the stack.
type walkedCase struct {
	inputCase
	kind, name   string
	base         props
	placeholders *strings.Replacer
}

func newWalkedCase(s *stack, kind string, index int, site, site2 lab.Subnet) walkedCase {
	table := inputTables[kind]
	c := walkedCase{inputCase: table.cases[index], kind: kind, base: table.base}
	c.name = fmt.Sprintf("%s-%d", strings.ToLower(strings.ReplaceAll(kind, ":", "-")), index)
	if c.look == nil {
		c.look = table.look
	}
	values := []string{
		"{name}", lab.UniqueName("walk"), "{dir}", lab.PoolPath(), "{stack}", s.Dir, "{kernel}", s.Lab.Kernel, "{initrd}", s.Lab.Initrd,
		"{case}", c.name, "{site}", firstThreeBytes(site), "{site2}", firstThreeBytes(site2),
	}
	if strings.Contains(fmt.Sprint(c.base, c.before, c.after), "{net}") {
		values = append(values, "{net}", firstThreeBytes(s.Lab.Subnet(s.t)))
	}
	c.placeholders = strings.NewReplacer(values...)
	return c
}

func firstThreeBytes(subnet lab.Subnet) string { return strings.TrimSuffix(subnet.Host(0), ".0") }

// declare sets the object's inputs to the base with each layer of values on top.
func (c walkedCase) declare(s *stack, layers ...props) {
	var inputs any = props{}
	for _, layer := range append([]props{c.base}, layers...) {
		for _, path := range slices.Sorted(maps.Keys(layer)) {
			parsed, err := resource.ParsePropertyPath(path)
			require.NoError(s.t, err)
			inputs = withValueAt(inputs, parsed, layer[path])
		}
	}
	encoded, err := json.Marshal(inputs)
	require.NoError(s.t, err)
	var filled props
	require.NoError(s.t, json.Unmarshal([]byte(c.placeholders.Replace(string(encoded))), &filled))
	s.Set(c.name, c.kind, filled)
}

// withValueAt copies what it changes, since cases share their base.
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
