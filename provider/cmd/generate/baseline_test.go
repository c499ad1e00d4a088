package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pulumischema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// promise is one thing that a program may rely on: a resource, a function, a property or an enum's value.
type promise struct {
	parent, kind    string
	input, required bool
}

// surface has a schema's promises by path.
type surface struct {
	types    map[string]pulumischema.ComplexTypeSpec
	promises map[string]promise
}

func promisesOf(t *testing.T, text string) map[string]promise {
	t.Helper()
	var spec pulumischema.PackageSpec
	require.NoError(t, json.Unmarshal([]byte(text), &spec))
	s := surface{types: spec.Types, promises: map[string]promise{"config": {}, "provider": {}}}
	s.addProperties("config", " ", true, spec.Config.Variables, spec.Config.Required)
	if spec.Provider != nil {
		s.addProperties("provider", " ", true, spec.Provider.InputProperties, spec.Provider.RequiredInputs)
	}
	for token, resource := range spec.Resources {
		s.promises[token] = promise{kind: map[bool]string{false: "resource", true: "component"}[resource.IsComponent]}
		s.addProperties(token, " input ", true, resource.InputProperties, resource.RequiredInputs)
		s.addProperties(token, " output ", false, resource.Properties, resource.Required)
	}
	for token, function := range spec.Functions {
		s.promises[token] = promise{kind: "function"}
		if inputs := function.Inputs; inputs != nil {
			s.addProperties(token, " input ", true, inputs.Properties, inputs.Required)
		}
		if result := function.ReturnType; result != nil && result.ObjectTypeSpec != nil {
			s.addProperties(token, " output ", false, result.ObjectTypeSpec.Properties, result.ObjectTypeSpec.Required)
		}
	}
	return s.promises
}

func (s surface) addProperties(parent, separator string, input bool, all properties, required []string) {
	for name, property := range all {
		path := parent + separator + name
		kind, named := s.resolve(property.TypeSpec)
		s.promises[path] = promise{parent: parent, kind: kind, input: input, required: slices.Contains(required, name)}
		s.addProperties(path, ".", input, named.Properties, named.Required)
		for _, member := range named.Enum {
			// The SDKs name a constant after the member.
			s.promises[fmt.Sprintf("%s value %v", path, member.Value)] = promise{parent: path, kind: member.Name}
		}
	}
}

// resolve spells a type. A named type's token counts, since it is a class in the SDKs.
func (s surface) resolve(of pulumischema.TypeSpec) (string, pulumischema.ComplexTypeSpec) {
	for prefix, element := range map[string]*pulumischema.TypeSpec{"list of ": of.Items, "map of ": of.AdditionalProperties} {
		if element != nil {
			kind, named := s.resolve(*element)
			return prefix + kind, named
		}
	}
	if token, isNamed := strings.CutPrefix(of.Ref, "#/types/"); isNamed {
		return s.types[token].Type + " " + token, s.types[token]
	}
	return of.Type, pulumischema.ComplexTypeSpec{}
}

// breaks lists what could stop a program that was written for the old schema.
func breaks(old, next map[string]promise) []string {
	var found []string
	for path, was := range old {
		now, kept := next[path]
		_, parentKept := next[was.parent]
		switch {
		case !kept && (parentKept || was.parent == ""):
			found = append(found, path+" is gone")
		case kept && now.kind != was.kind:
			found = append(found, fmt.Sprintf("%s was %s and is %s", path, was.kind, now.kind))
		case kept && !was.input && was.required && !now.required:
			found = append(found, path+" may now be absent")
		}
	}
	for path, now := range next {
		if _, parentExisted := old[now.parent]; parentExisted && now.input && now.required && !old[path].required {
			found = append(found, path+" is newly required")
		}
	}
	slices.Sort(found)
	return found
}

func TestSchemaKeepsItsBaselines(t *testing.T) {
	current, err := os.ReadFile(filepath.Join(root, schemaFile))
	require.NoError(t, err)
	for _, file := range []string{"schema-baseline-v1.json", "schema-baseline.json"} {
		baseline, err := os.ReadFile(filepath.Join("testdata", file))
		require.NoError(t, err)
		old := promisesOf(t, string(baseline))
		require.Contains(t, old, "libvirt-native:index:Domain input disks.limits.iops")
		assert.Empty(t, breaks(old, promisesOf(t, string(current))), "this would break programs for %s; see CONTRIBUTING.md", file)
	}
}

const toySchema = `{
"config": {"variables": {"uri": {"type": "string"}}},
"types": {
  "Disk": {"type": "object", "properties": {"bus": {"$ref": "#/types/Bus"}}},
  "Spare": {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]},
  "Bus": {"type": "string", "enum": [{"name": "Ide", "value": "ide"}, {"name": "Usb", "value": "usb"}]}},
"resources": {"VM": {
  "inputProperties": {"cpus": {"type": "integer"}, "name": {"type": "string"},
    "disks": {"type": "array", "items": {"$ref": "#/types/Disk"}},
    "tags": {"type": "object", "additionalProperties": {"type": "boolean"}}},
  "requiredInputs": ["name"],
  "properties": {"ip": {"type": "string"}}, "required": ["ip"]}},
"functions": {"get": {"inputs": {"properties": {"id": {"type": "string"}}}, "outputs": {"properties": {"size": {"type": "number"}}}}}}`

func TestBreaks(t *testing.T) {
	const bus = `{"bus": {"$ref": "#/types/Bus"}}`
	for name, c := range map[string]struct{ from, to, want string }{
		"a new optional input":           {from: `"cpus":`, to: `"more": {"type": "string"}, "cpus":`, want: ""},
		"a new object with requirements": {from: `"cpus":`, to: `"more": {"$ref": "#/types/Spare"}, "cpus":`, want: ""},
		"a new resource": {
			from: `{"VM":`, to: `{"Net": {"inputProperties": {"a": {}}, "requiredInputs": ["a"]}, "VM":`, want: "",
		},
		"a new enum value":            {from: `"enum": [`, to: `"enum": [{"value": "sata"}, `, want: ""},
		"an input becomes optional":   {from: `["name"]`, to: `[]`, want: ""},
		"a resource goes":             {from: `"VM"`, to: `"Machine"`, want: "VM is gone"},
		"a function goes":             {from: `"get"`, to: `"find"`, want: "get is gone"},
		"a setting goes":              {from: `"uri"`, to: `"url"`, want: "config uri is gone"},
		"an input goes":               {from: `"disks"`, to: `"drives"`, want: "VM input disks is gone"},
		"a nested input goes":         {from: `"bus"`, to: `"port"`, want: "VM input disks.bus is gone"},
		"an output goes":              {from: `"ip": `, to: `"address": `, want: "VM output ip is gone"},
		"an argument goes":            {from: `"id"`, to: `"key"`, want: "get input id is gone"},
		"a result goes":               {from: `"size"`, to: `"bytes"`, want: "get output size is gone"},
		"an enum value goes":          {from: `"usb"`, to: `"sata"`, want: "VM input disks.bus value usb is gone"},
		"an enum constant is renamed": {from: `"Usb"`, to: `"USB"`, want: "VM input disks.bus value usb was Usb and is USB"},
		"an input is retyped":         {from: `"integer"`, to: `"string"`, want: "VM input cpus was integer and is string"},
		"a map's values are retyped":  {from: `"boolean"`, to: `"string"`, want: "VM input tags was map of boolean and is map of string"},
		"a result is retyped":         {from: `"number"`, to: `"string"`, want: "get output size was number and is string"},
		"a type is renamed": {
			from: `Disk"`, to: `Drive"`, want: "VM input disks was list of object Disk and is list of object Drive",
		},
		"a resource becomes a component": {from: `"VM": {`, to: `"VM": {"isComponent": true,`, want: "VM was resource and is component"},
		"an input becomes required":      {from: `["name"]`, to: `["name", "cpus"]`, want: "VM input cpus is newly required"},
		"a new required nested input": {
			from: bus, to: `{"a": {}, ` + bus[1:] + `, "required": ["a"]`, want: "VM input disks.a is newly required",
		},
		"an argument becomes required": {from: `"inputs": {`, to: `"inputs": {"required": ["id"], `, want: "get input id is newly required"},
		"a setting becomes required":   {from: `"config": {`, to: `"config": {"defaults": ["uri"], `, want: "config uri is newly required"},
		"an output becomes optional":   {from: `["ip"]`, to: `[]`, want: "VM output ip may now be absent"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, toySchema, c.from)
			found := breaks(promisesOf(t, toySchema), promisesOf(t, strings.ReplaceAll(toySchema, c.from, c.to)))
			assert.Equal(t, c.want, strings.Join(found, "; "))
		})
	}
}
