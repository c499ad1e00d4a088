package harness

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// PackageName is the provider's name in Pulumi.
const PackageName = "libvirt-native"

// Props holds a resource's inputs. A string in them may refer to another resource, as in Pulumi YAML:
// "${disk.id}", "${vm.interfaceStatus[0].mac}" or "http://${vm.ipAddress}/".
type Props = map[string]any

// List holds an array among the inputs.
type List = []any

// SecretInput is an input that the program marks as secret.
type SecretInput struct{ value any }

// Secret marks an input as secret.
func Secret(value any) SecretInput { return SecretInput{value: value} }

// declaration is one resource of the program.
type declaration struct {
	token   string
	inputs  Props
	options []Option
}

// TypeToken expands "Domain", "lb:Pool" or "Provider".
func TypeToken(kind string) string {
	switch {
	case kind == "Provider":
		return "pulumi:providers:" + PackageName
	case strings.Contains(kind, ":"):
		return PackageName + ":" + kind
	default:
		return PackageName + ":index:" + kind
	}
}

// Option is a resource option. It is a function because the resources that it names must be registered first.
type Option func(*program) pulumi.ResourceOption

// WithOption passes any of Pulumi's own options, such as pulumi.DeleteBeforeReplace(true).
func WithOption(option pulumi.ResourceOption) Option {
	return func(*program) pulumi.ResourceOption { return option }
}

// WithImport adopts the object with that ID.
func WithImport(id string) Option { return WithOption(pulumi.Import(pulumi.ID(id))) }

// IgnoreChanges sets the option ignoreChanges.
func IgnoreChanges(paths ...string) Option { return WithOption(pulumi.IgnoreChanges(paths)) }

// RetainOnDelete sets the option retainOnDelete.
func RetainOnDelete() Option { return WithOption(pulumi.RetainOnDelete(true)) }

// WithTimeout sets customTimeouts for create, update and delete.
func WithTimeout(duration string) Option {
	return WithOption(pulumi.Timeouts(&pulumi.CustomTimeouts{Create: duration, Update: duration, Delete: duration}))
}

// WithProvider names a resource of the kind "Provider".
func WithProvider(name string) Option {
	return func(p *program) pulumi.ResourceOption { return pulumi.Provider(p.resource(name)) }
}

// DependsOn makes the resource wait for the named one.
func DependsOn(name string) Option {
	return func(p *program) pulumi.ResourceOption { return pulumi.DependsOn([]pulumi.Resource{p.resource(name)}) }
}

// program is one run of the declarations. It panics on a mistake in them, which the engine reports as an error.
type program struct {
	ctx          *pulumi.Context
	declarations map[string]declaration
	// A provider's state is a custom resource's plus a package name, so it serves for both.
	registered map[string]*pulumi.ProviderResourceState
}

func runProgram(ctx *pulumi.Context, declarations map[string]declaration) {
	p := &program{ctx: ctx, declarations: declarations, registered: map[string]*pulumi.ProviderResourceState{}}
	for _, name := range slices.Sorted(maps.Keys(declarations)) {
		p.resource(name)
	}
}

// resource returns a declared resource. It registers it on first use, so declarations may come in any order.
func (p *program) resource(name string) *pulumi.ProviderResourceState {
	if state, found := p.registered[name]; found {
		return state
	}
	declared, found := p.declarations[name]
	if !found {
		panic(fmt.Sprintf("the program refers to %q, which it does not declare", name))
	}
	var options []pulumi.ResourceOption
	for _, option := range declared.options {
		options = append(options, option(p))
	}
	state := &pulumi.ProviderResourceState{}
	var target pulumi.Resource = &state.CustomResourceState
	if declared.token == TypeToken("Provider") {
		target = state
	}
	var err error
	if declared.token == TypeToken("VirtualMachine") {
		err = p.ctx.RegisterRemoteComponentResource(declared.token, name, p.input(declared.inputs), &state.ResourceState, options...)
	} else {
		err = p.ctx.RegisterResource(declared.token, name, p.input(declared.inputs), target, options...)
	}
	if err != nil {
		panic(fmt.Sprintf("register %q: %v", name, err))
	}
	p.registered[name] = state
	return state
}

func (p *program) input(value any) pulumi.Input {
	switch value := value.(type) {
	case Props:
		inputs := pulumi.Map{}
		for key, element := range value {
			if element != nil {
				inputs[key] = p.input(element)
			}
		}
		return inputs
	case List:
		inputs := pulumi.Array{}
		for _, element := range value {
			inputs = append(inputs, p.input(element))
		}
		return inputs
	case SecretInput:
		return pulumi.ToSecret(p.input(value.value))
	case string:
		return p.interpolate(value)
	default:
		return pulumi.Any(value)
	}
}

// ReferencePattern matches "${name.path}", and captures the name and the path.
var ReferencePattern = regexp.MustCompile(`\$\{([\w-]+)\.([^}]+)\}`)

func (p *program) interpolate(text string) pulumi.Input {
	var outputs []any
	for _, match := range ReferencePattern.FindAllStringSubmatch(text, -1) {
		output := p.output(match[1], match[2])
		if match[0] == text {
			return output
		}
		outputs = append(outputs, output)
	}
	if outputs == nil {
		return pulumi.String(text)
	}
	return pulumi.Sprintf(ReferencePattern.ReplaceAllString(strings.ReplaceAll(text, "%", "%%"), "%v"), outputs...)
}

// output returns one property of a resource. It is unknown or secret only if that property is, as in a typed SDK.
func (p *program) output(name, path string) pulumi.Output {
	state := p.resource(name)
	if path == "id" {
		return state.ID().ToStringOutput()
	}
	return pulumi.InternalGetRawOutputs(&state.ResourceState).ApplyT(func(raw any) (pulumi.AnyOutput, error) {
		outputs, _ := raw.(resource.PropertyMap)
		value, found := lookUp(outputs, path)
		switch {
		case p.ctx.DryRun() && (!found || value.ContainsUnknowns()):
			unknown, _ := pulumi.UnsafeUnknownOutput([]pulumi.Resource{state}).(pulumi.AnyOutput)
			return unknown, nil
		case !found:
			return pulumi.AnyOutput{}, fmt.Errorf("%s has no output %s", name, path)
		case value.ContainsSecrets():
			return pulumi.Any(pulumi.ToSecret(reveal(value))), nil
		default:
			return pulumi.Any(value.Mappable()), nil
		}
	})
}

func lookUp(properties resource.PropertyMap, path string) (resource.PropertyValue, bool) {
	parsed, err := resource.ParsePropertyPath(path)
	if err != nil {
		panic(fmt.Sprintf("parse the property path %q: %v", path, err))
	}
	return parsed.Get(resource.NewProperty(properties))
}

func reveal(value resource.PropertyValue) any {
	return value.MapRepl(nil, func(inner resource.PropertyValue) (any, bool) {
		if !inner.IsSecret() {
			return nil, false
		}
		return reveal(inner.SecretValue().Element), true
	})
}
