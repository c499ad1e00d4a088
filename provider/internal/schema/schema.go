// Package schema infers a Pulumi package's schema from the structs that package infer serves. It is apart from infer
// to keep Pulumi's code generators out of the plugin.
package schema

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	pulumischema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// Infer describes a provider's config, resources, functions and types. Anything without a description is an error.
func Infer(provider infer.Provider, docs Docs) (pulumischema.PackageSpec, error) {
	b := &builder{docs: docs, spec: pulumischema.PackageSpec{
		Name:      provider.Name,
		Version:   provider.Version.String(),
		Types:     map[string]pulumischema.ComplexTypeSpec{},
		Resources: map[string]pulumischema.ResourceSpec{},
		Functions: map[string]pulumischema.FunctionSpec{},
	}}
	config := b.object("index", provider.Config.Type)
	b.spec.Config = pulumischema.ConfigSpec{Variables: config.Properties}
	b.spec.Provider = &pulumischema.ResourceSpec{
		ObjectTypeSpec:  pulumischema.ObjectTypeSpec{Description: b.describe(provider.Config.Type)},
		InputProperties: config.Properties,
	}
	for _, resource := range provider.Resources {
		described := b.resource(resource.Signature)
		if resource.Query != nil {
			described.ListInputs = new(b.object("index", resource.Query))
		}
		b.spec.Resources[provider.Name+":"+resource.Token] = described
	}
	for _, component := range provider.Components {
		resource := b.resource(component.Signature)
		resource.IsComponent = true
		b.spec.Resources[provider.Name+":"+component.Token] = resource
	}
	for _, function := range provider.Functions {
		b.spec.Functions[provider.Name+":"+function.Token] = b.function(function.Signature)
	}
	return b.spec, errors.Join(b.errs...)
}

type builder struct {
	docs Docs
	spec pulumischema.PackageSpec
	errs []error
}

func (b *builder) required(description, what string) string {
	if description == "" {
		b.errs = append(b.errs, fmt.Errorf("%s has no description", what))
	}
	return description
}

func (b *builder) describe(t reflect.Type) string { return b.required(b.docs.ofType(t), t.String()) }

func (b *builder) resource(signature infer.Signature) pulumischema.ResourceSpec {
	module, _, _ := strings.Cut(signature.Token, ":")
	inputs, outputs := b.object(module, signature.Inputs), b.object(module, signature.Outputs)
	outputs.Description = b.describe(signature.Type)
	for _, f := range field.Of(signature.Outputs) {
		if _, hasDefault := f.Default(); f.Optional && (hasDefault || f.Autoname()) {
			outputs.Required = append(outputs.Required, f.Property)
		}
	}
	return pulumischema.ResourceSpec{ObjectTypeSpec: outputs, InputProperties: inputs.Properties, RequiredInputs: inputs.Required}
}

func (b *builder) function(signature infer.Signature) pulumischema.FunctionSpec {
	described := b.resource(signature)
	function := pulumischema.FunctionSpec{Description: described.Description}
	if len(described.InputProperties) > 0 {
		function.Inputs = &pulumischema.ObjectTypeSpec{Type: "object", Properties: described.InputProperties, Required: described.RequiredInputs}
	}
	function.Outputs = &pulumischema.ObjectTypeSpec{Type: "object", Properties: described.Properties, Required: described.Required}
	return function
}

func (b *builder) object(module string, t reflect.Type) pulumischema.ObjectTypeSpec {
	object := pulumischema.ObjectTypeSpec{Type: "object", Properties: map[string]pulumischema.PropertySpec{}}
	for _, f := range field.Of(t) {
		if f.Hidden() {
			continue
		}
		object.Properties[f.Property] = b.property(module, f)
		if !f.Optional {
			object.Required = append(object.Required, f.Property)
		}
	}
	return object
}

// property describes one property. It gives a default in words only: a default in the schema would be compiled into the
// SDKs, and the provider could then not tell an omitted input from a given one.
func (b *builder) property(module string, f field.Field) pulumischema.PropertySpec {
	key := f.Owner.String() + "." + f.Name
	description := b.required(b.docs[key], key)
	if value, ok := f.Default(); ok && !strings.Contains(description, "Defaults to") {
		description += " Defaults to `" + value + "`."
	}
	if f.Kept() && !strings.Contains(strings.ToLower(description), "omit") && !strings.Contains(description, "Defaults to") {
		description += " Omitting it later keeps the present value."
	}
	return pulumischema.PropertySpec{TypeSpec: b.typeOf(module, f.Type), Description: description, Secret: f.Secret()}
}

// primitives has the schema's type for each kind of Go scalar. Byte counts are uint64 and become numbers, because an
// integer has 32 bits in some of Pulumi's languages.
var primitives = map[reflect.Kind]string{
	reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Uint64: "number",
}

func (b *builder) typeOf(module string, t reflect.Type) pulumischema.TypeSpec {
	switch t.Kind() {
	case reflect.Pointer:
		return b.typeOf(module, t.Elem())
	case reflect.Slice:
		return pulumischema.TypeSpec{Type: "array", Items: new(b.typeOf(module, t.Elem()))}
	case reflect.Map:
		return pulumischema.TypeSpec{Type: "object", AdditionalProperties: new(b.typeOf(module, t.Elem()))}
	case reflect.Struct:
		return b.named(module, t, pulumischema.ComplexTypeSpec{ObjectTypeSpec: b.object(module, t)})
	}
	if t == reflect.TypeFor[field.Any]() {
		return pulumischema.TypeSpec{Ref: "pulumi.json#/Any"}
	}
	if enum, ok := reflect.Zero(t).Interface().(field.Enum); ok {
		return b.named(module, t, b.enum(t, enum))
	}
	if primitives[t.Kind()] == "" {
		b.errs = append(b.errs, fmt.Errorf("%s is not a type that a property can have", t))
	}
	return pulumischema.TypeSpec{Type: primitives[t.Kind()]}
}

func (b *builder) enum(t reflect.Type, enum field.Enum) pulumischema.ComplexTypeSpec {
	spec := pulumischema.ComplexTypeSpec{ObjectTypeSpec: pulumischema.ObjectTypeSpec{Type: "string"}}
	for _, member := range enum.Values() {
		spec.Enum = append(spec.Enum, pulumischema.EnumValueSpec{
			Name: member.Name, Value: member.Value, Description: b.required(member.Description, t.String()+" "+member.Value),
		})
	}
	return spec
}

func (b *builder) named(module string, t reflect.Type, spec pulumischema.ComplexTypeSpec) pulumischema.TypeSpec {
	token := b.spec.Name + ":" + module + ":" + typeName(t)
	spec.Description = b.describe(t)
	b.spec.Types[token] = spec
	return pulumischema.TypeSpec{Ref: "#/types/" + token}
}

// initialisms respells the initialisms in a type's name. Pulumi's generators split words at each capital, so CPUMode
// would become c_p_u_mode in Python.
var initialisms = strings.NewReplacer(
	"CPU", "Cpu", "DHCP", "Dhcp", "DNS", "Dns", "SRV", "Srv", "TXT", "Txt", "TPM", "Tpm", "PCI", "Pci", "USB", "Usb",
	"IO", "Io", "SMBIOS", "Smbios", "VLAN", "Vlan", "RBD", "Rbd",
)

func typeName(t reflect.Type) string { return initialisms.Replace(t.Name()) }
