package tests

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

const packageName = "libvirt-native"

// props and list hold a resource's inputs. A string in them may refer to another resource, as in Pulumi YAML:
// "${disk.id}", "${vm.interfaceStatus[0].mac}" or "http://${vm.ipAddress}/".
type (
	props = map[string]any
	list  = []any
)

// secretInput is an input that the program marks as secret.
type secretInput struct{ value any }

func secret(value any) secretInput { return secretInput{value} }

// declaration is one resource of the program.
type declaration struct {
	token   string
	inputs  props
	options []resourceOption
}

// typeToken expands "Domain", "lb:Pool" or "Provider".
func typeToken(kind string) string {
	switch {
	case kind == "Provider":
		return "pulumi:providers:" + packageName
	case strings.Contains(kind, ":"):
		return packageName + ":" + kind
	default:
		return packageName + ":index:" + kind
	}
}

// resourceOption becomes a Pulumi option once the resources that it names are registered.
type resourceOption func(*program) pulumi.ResourceOption

// withOption passes any of Pulumi's own options, such as pulumi.DeleteBeforeReplace(true).
func withOption(option pulumi.ResourceOption) resourceOption {
	return func(*program) pulumi.ResourceOption { return option }
}

func withImport(id string) resourceOption { return withOption(pulumi.Import(pulumi.ID(id))) }

func ignoreChanges(paths ...string) resourceOption { return withOption(pulumi.IgnoreChanges(paths)) }

func retainOnDelete() resourceOption { return withOption(pulumi.RetainOnDelete(true)) }

// withTimeout sets customTimeouts for create, update and delete.
func withTimeout(duration string) resourceOption {
	return withOption(pulumi.Timeouts(&pulumi.CustomTimeouts{Create: duration, Update: duration, Delete: duration}))
}

// withProvider names a resource of the kind "Provider".
func withProvider(name string) resourceOption {
	return func(p *program) pulumi.ResourceOption { return pulumi.Provider(p.resource(name)) }
}

func dependsOn(name string) resourceOption {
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
	p := &program{ctx, declarations, map[string]*pulumi.ProviderResourceState{}}
	for _, name := range slices.Sorted(maps.Keys(declarations)) {
		p.resource(name)
	}
}

// resource registers on first use, so declarations may come in any order.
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
	if declared.token == typeToken("Provider") {
		target = state
	}
	var err error
	if declared.token == typeToken("VirtualMachine") {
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
	case props:
		inputs := pulumi.Map{}
		for key, element := range value {
			if element != nil {
				inputs[key] = p.input(element)
			}
		}
		return inputs
	case list:
		inputs := pulumi.Array{}
		for _, element := range value {
			inputs = append(inputs, p.input(element))
		}
		return inputs
	case secretInput:
		return pulumi.ToSecret(p.input(value.value))
	case string:
		return p.interpolate(value)
	default:
		return pulumi.Any(value)
	}
}

var referencePattern = regexp.MustCompile(`\$\{([\w-]+)\.([^}]+)\}`)

func (p *program) interpolate(text string) pulumi.Input {
	var outputs []any
	for _, match := range referencePattern.FindAllStringSubmatch(text, -1) {
		output := p.output(match[1], match[2])
		if match[0] == text {
			return output
		}
		outputs = append(outputs, output)
	}
	if outputs == nil {
		return pulumi.String(text)
	}
	return pulumi.Sprintf(referencePattern.ReplaceAllString(strings.ReplaceAll(text, "%", "%%"), "%v"), outputs...)
}

// output is unknown or secret only if that one property is, as in a typed SDK.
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
