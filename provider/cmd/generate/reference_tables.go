package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	pulumischema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

type properties = map[string]pulumischema.PropertySpec

// effectsByPath has the inputs whose effects differ from their parent's.
type effectsByPath map[string]string

func (e effectsByPath) of(path string) string {
	for e[path] == "" && strings.Contains(path, ".") {
		path = strings.TrimSuffix(path[:strings.LastIndex(path, ".")], "[]")
	}
	return e[path]
}

func inputEffectsOf(served infer.Provider) map[string]effectsByPath {
	all := map[string]effectsByPath{}
	for _, resource := range served.Resources {
		effects := effectsByPath{}
		for _, input := range declaredEffects("", resource.Inputs, nil) {
			effects[input.path] = describeEffects(input.effects)
		}
		all[strings.TrimPrefix(resource.Token, "index:")] = effects
	}
	all["VirtualMachine"] = machineEffects(all)
	return all
}

// machineEffects gives the component's inputs the effects of the children's inputs that they become.
func machineEffects(all map[string]effectsByPath) effectsByPath {
	disk, vm := all["Volume"].of, all["Domain"].of
	effects := maps.Clone(all["Domain"])
	maps.Copy(effects, effectsByPath{
		"image": disk("source"), "checksum": disk("checksum"), "baseVolumeId": disk("backingVolumeId"), "diskSize": disk("size"),
		"pool": disk("pool"), "network": vm("interfaces[].network"), "sshPort": vm("interfaces[].user"),
		"sshKeys": vm("disks"), "dataDisks": vm("disks"), "dataDisks[].size": disk("size"), "dataDisks[].pool": disk("pool"),
		"dataDisks[].allowReplace": disk("allowReplace"), "dataDisks[].filesystem": all["guest:FileSystem"].of("filesystem"),
		"placement": vm("host"),
	})
	for _, inSeed := range []string{"user", "userData", "permissions", "hostname", "instanceId", "networkConfig", "agent"} {
		effects[inSeed] = vm("cloudInit")
	}
	return effects
}

// section is the inputs or the outputs of a page. Only a resource's inputs have effects.
type section struct {
	heading    string
	properties properties
	required   []string
	effects    effectsByPath
}

// tables returns one table of the top-level properties, and one for the nested properties of each object among them.
func (r *reference) tables(s section) string {
	if len(s.properties) == 0 {
		return ""
	}
	head := "\n| " + s.heading + " | Type | Description |\n|---|---|---|\n"
	if s.effects != nil {
		head = "\n| " + s.heading + " | Type | Effect | Description |\n|---|---|---|---|\n"
	}
	var top, nested strings.Builder
	for _, name := range requiredFirst(s.properties, s.required) {
		property := s.properties[name]
		label := "`" + name + "`"
		if rows := r.rowsUnder(s, name, property.TypeSpec); rows != "" {
			fmt.Fprintf(&nested, "\n### %s\n%s%s", name, head, rows)
			label = fmt.Sprintf("[%s](#%s)", label, strings.ToLower(name))
		}
		top.WriteString(r.row(s, label, name, property, slices.Contains(s.required, name)))
	}
	return head + top.String() + nested.String()
}

func (r *reference) rowsUnder(s section, parent string, of pulumischema.TypeSpec) string {
	if of.Items != nil {
		return r.rowsUnder(s, parent+"[]", *of.Items)
	}
	var rows strings.Builder
	object := r.named(of)
	for _, name := range requiredFirst(object.Properties, object.Required) {
		path, property := parent+"."+name, object.Properties[name]
		_, label, _ := strings.Cut(path, ".")
		rows.WriteString(r.row(s, "`"+label+"`", path, property, s.heading == "Input" && slices.Contains(object.Required, name)))
		rows.WriteString(r.rowsUnder(s, path, property.TypeSpec))
	}
	return rows.String()
}

func (r *reference) row(s section, label, path string, property pulumischema.PropertySpec, required bool) string {
	kind := r.typeName(property.TypeSpec)
	if property.Secret {
		kind = "secret " + kind
	}
	if required {
		kind += " (required)"
	}
	cells := []string{label, kind}
	if s.effects != nil {
		if s.effects.of(path) == "" {
			r.errs = append(r.errs, fmt.Errorf("the input %s has no effect to show", path))
		}
		cells = append(cells, s.effects.of(path))
	}
	description := strings.ReplaceAll(strings.Join(strings.Fields(property.Description), " "), "|", `\|`)
	return "| " + strings.Join(append(cells, description), " | ") + " |\n"
}

func (r *reference) typeName(of pulumischema.TypeSpec) string {
	switch {
	case of.Items != nil:
		return "list of " + r.typeName(*of.Items)
	case of.AdditionalProperties != nil:
		return "map of " + r.typeName(*of.AdditionalProperties)
	case of.Ref == "pulumi.json#/Any":
		return "any"
	case of.Ref == "":
		return of.Type
	case r.named(of).Enum == nil:
		return "object"
	}
	var values []string
	for _, member := range r.named(of).Enum {
		values = append(values, fmt.Sprintf("`%v`", member.Value))
	}
	return strings.Join(values, ", ")
}

func (r *reference) named(of pulumischema.TypeSpec) pulumischema.ComplexTypeSpec {
	return r.spec.Types[strings.TrimPrefix(of.Ref, "#/types/")]
}

func requiredFirst(all properties, required []string) []string {
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return slices.Contains(required, name) })
	return slices.Concat(required, optional)
}
