package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

const (
	changesPage = "docs/changes.md"
	tableStart  = "<!-- make generate writes the table from here -->\n"
	tableEnd    = "<!-- to here -->\n"
)

// withEffectsTable returns the page on changes with its one generated part written afresh.
func withEffectsTable(root string, resources []infer.InferredResource) ([]byte, error) {
	page, err := os.ReadFile(filepath.Join(root, changesPage))
	if err != nil {
		return nil, err
	}
	before, rest, hasStart := bytes.Cut(page, []byte(tableStart))
	_, after, hasEnd := bytes.Cut(rest, []byte(tableEnd))
	if !hasStart || !hasEnd {
		return nil, fmt.Errorf("%s has lost the comments that mark its table", changesPage)
	}
	table := []byte("| Resource | Effect | Inputs |\n|---|---|---|\n")
	for _, resource := range resources {
		table = append(table, effectRows(resource.Signature)...)
	}
	return slices.Concat(before, []byte(tableStart), table, []byte(tableEnd), after), nil
}

func effectRows(resource infer.Signature) string {
	inputs := declaredEffects("", resource.Inputs, nil)
	slices.SortStableFunc(inputs, func(a, b inputEffects) int { return slices.Compare(a.effects, b.effects) })
	var rows strings.Builder
	name := strings.TrimPrefix(resource.Token, "index:")
	for len(inputs) > 0 {
		effects := inputs[0].effects
		var paths []string
		for ; len(inputs) > 0 && slices.Equal(inputs[0].effects, effects); inputs = inputs[1:] {
			paths = append(paths, "`"+inputs[0].path+"`")
		}
		fmt.Fprintf(&rows, "| %s | %s | %s |\n", name, describeEffects(effects), strings.Join(paths, ", "))
		name = ""
	}
	return rows.String()
}

type inputEffects struct {
	path    string
	effects []change.Effect
}

// declaredEffects lists the top-level inputs, and the nested ones whose effects differ from their parent's.
func declaredEffects(parent string, inputs reflect.Type, inherited []change.Effect) []inputEffects {
	var declared []inputEffects
	for _, f := range field.Of(inputs) {
		if f.Hidden() {
			continue
		}
		path, effects := field.Key(parent, f.Property), change.Declared(f)
		if len(effects) == 0 {
			effects = inherited
		}
		if !slices.Equal(effects, inherited) {
			declared = append(declared, inputEffects{path: path, effects: effects})
		}
		if f.Type.Kind() == reflect.Slice {
			path += "[]"
		}
		if element := field.Elem(f.Type); element.Kind() == reflect.Struct {
			declared = append(declared, declaredEffects(path, element, effects)...)
		}
	}
	return declared
}

func describeEffects(effects []change.Effect) string {
	names := make([]string, len(effects))
	for i, effect := range effects {
		names[i] = effect.String()
	}
	return strings.Join(names, " or ")
}
