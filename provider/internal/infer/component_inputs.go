package infer

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// Given holds a component's inputs as the program gave them, to pass on to the children. The SDK's own form would make a
// whole list unknown or secret for one such value in it.
type Given struct {
	values property.Map
	// dependencies are by top-level input, which is as exact as the engine reports them.
	dependencies map[string][]pulumi.Resource
}

func newGiven(ctx context.Context, values property.Map, inputs pulumi.Map) (Given, error) {
	given := Given{values: values, dependencies: map[string][]pulumi.Resource{}}
	for name, input := range inputs {
		awaited, err := internals.UnsafeAwaitOutput(ctx, pulumi.ToOutput(input))
		if err != nil {
			return given, fmt.Errorf("read the input %s: %w", name, err)
		}
		given.dependencies[name] = awaited.Dependencies
	}
	return given, nil
}

// at returns the value at a path, which is unknown or secret if something around it is.
func (g Given) at(path string) property.Value {
	steps, err := resource.ParsePropertyPath(path)
	if err != nil {
		panic(fmt.Sprintf("infer: %q is no path: %v", path, err))
	}
	value := property.New(g.values)
	for _, step := range steps {
		var inner property.Value
		switch index, isIndex := step.(int); {
		case value.IsComputed():
			return value
		case isIndex && value.IsArray() && index < value.AsArray().Len():
			inner = value.AsArray().Get(index)
		case !isIndex && value.IsMap():
			inner = value.AsMap().Get(step.(string))
		}
		value = inner.WithSecret(inner.Secret() || value.Secret())
	}
	return value
}

// Has reports whether the program gave the input at a path.
func (g Given) Has(path string) bool { return !g.at(path).IsNull() }

// Input returns the input at a path with its dependencies, or nil if it was not given.
func (g Given) Input(path string) pulumi.Input { return asInput(g.at(path), g.Dependencies(path)) }

// Value is Input without the dependencies.
func (g Given) Value(path string) pulumi.Input { return asInput(g.at(path), nil) }

// Dependencies lists the resources that the top-level input of a path depends on.
func (g Given) Dependencies(path string) []pulumi.Resource { return g.dependencies[field.Top(path)] }

// Object returns the properties of the object at a path, so that the caller can add to them. It is not ok for an object
// that is wholly unknown, and empty for one that was not given.
func (g Given) Object(path string) (_ pulumi.Map, ok bool) {
	value, object := g.at(path), pulumi.Map{}
	if value.IsMap() {
		for key := range value.AsMap().All {
			if input := g.Input(field.Key(path, key)); input != nil {
				object[key] = input
			}
		}
	}
	return object, !value.IsComputed()
}

// Derive makes a value as unknown, as secret and as dependent as the inputs that it is made of.
func (g Given) Derive(value any, paths ...string) pulumi.Input {
	var dependencies []pulumi.Resource
	derived := property.New(property.Computed)
	unknown, secret := false, false
	for _, path := range paths {
		dependencies = append(dependencies, g.Dependencies(path)...)
		unknown, secret = unknown || g.at(path).HasComputed(), secret || g.at(path).HasSecrets()
	}
	if !unknown {
		derived = resource.FromResourcePropertyValue(resource.NewPropertyValue(value))
	}
	return asInput(derived.WithSecret(secret), dependencies)
}

// Wrap makes a value secret if the input at a path is.
func (g Given) Wrap(value pulumi.Input, path string) pulumi.Input {
	if g.at(path).Secret() {
		return pulumi.ToSecret(value)
	}
	return value
}

func asInput(value property.Value, dependencies []pulumi.Resource) pulumi.Input {
	switch {
	case value.IsNull():
		return nil
	case value.Secret():
		return pulumi.ToSecret(asInput(value.WithSecret(false), dependencies))
	case value.IsComputed():
		return pulumi.UnsafeUnknownOutput(dependencies)
	case value.IsArray():
		elements := pulumi.Array{}
		for _, element := range value.AsArray().All {
			elements = append(elements, asInput(element, dependencies))
		}
		return elements
	case value.IsMap():
		entries := pulumi.Map{}
		for key, entry := range value.AsMap().All {
			if !entry.IsNull() {
				entries[key] = asInput(entry, dependencies)
			}
		}
		return entries
	default:
		plain := pulumi.Any(resource.ToResourcePropertyValue(value).V)
		return pulumi.OutputWithDependencies(context.Background(), plain, dependencies...)
	}
}
