package machine

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// child is one of the component's resources, before it is registered.
type child struct {
	machine      *machine
	token, name  string
	inputs       pulumi.Map
	ignoredPaths []string
	// names has what messages call an input, where the component calls it something else.
	names map[string]string
}

// newChild begins a child whose name is the component's with a suffix. No suffix may ever change, because every state has
// the children's names, and so do programs' aliases.
func (m *machine) newChild(token, suffix string) *child {
	return &child{machine: m, token: token, name: m.Name + suffix, inputs: pulumi.Map{}, names: map[string]string{}}
}

// ignores reports whether the component's ignoreChanges covers one of its inputs.
func (m *machine) ignores(path string) bool {
	return infer.Ignored(m.Options.IgnoreChanges).Covers(path)
}

// take gives the child one of the component's inputs under another name.
func (c *child) take(input, own string) {
	if value := c.machine.Given.Input(own); value != nil {
		c.inputs[input] = value
	}
	if own != input {
		c.names[input] = own
	}
	c.ignoreWith(own, input)
}

// takeAsNamed gives the child inputs that have the same name in the component, with whatever is ignored inside them.
func (c *child) takeAsNamed(inputs ...string) {
	for _, input := range inputs {
		c.take(input, input)
		c.ignoreInside(input)
	}
}

func (c *child) ignoreInside(input string) {
	for _, pattern := range c.machine.Options.IgnoreChanges {
		if pattern != input && field.Top(pattern) == input {
			c.ignoredPaths = append(c.ignoredPaths, pattern)
		}
	}
}

// ignoreWith has the child ignore changes to some inputs if the component ignores one of its own.
func (c *child) ignoreWith(own string, inputs ...string) {
	if c.machine.ignores(own) {
		c.ignoredPaths = append(c.ignoredPaths, inputs...)
	}
}

func (c *child) register(resource pulumi.Resource, options ...pulumi.ResourceOption) error {
	m := c.machine
	if len(c.names) > 0 {
		c.inputs[infer.ComponentNamesKey] = pulumi.ToStringMap(c.names)
	}
	options = append(options, pulumi.Parent(m.Parent), pulumi.IgnoreChanges(c.ignoredPaths))
	if m.Options.CustomTimeouts != nil {
		options = append(options, pulumi.Timeouts(m.Options.CustomTimeouts))
	}
	return m.ctx.RegisterResource("libvirt-native:"+c.token, c.name, c.inputs, resource, options...)
}
