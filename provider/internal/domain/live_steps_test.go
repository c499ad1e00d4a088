package domain

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// An input that is declared live and has no step would be saved, never reach the running VM, and not be listed as pending.
func TestEveryLiveInputHasAStep(t *testing.T) {
	assert.Empty(t, withoutLiveStep(reflect.TypeFor[spec.DomainArgs]()))
}

func TestALiveInputWithoutAStepIsFound(t *testing.T) {
	type nested struct {
		Limits string `pulumi:"limits" effect:"live"`
		Cache  string `pulumi:"cache" effect:"restart,live"`
	}
	type args struct {
		Title  string   `pulumi:"title" effect:"live"`
		Memory string   `pulumi:"memory" effect:"live,restart"`
		Disks  []nested `pulumi:"disks" effect:"live,restart"`
		Video  *nested  `pulumi:"video" effect:"restart"`
	}
	assert.Equal(t, []string{"title", "disks.cache", "video.limits", "video.cache"}, withoutLiveStep(reflect.TypeFor[args]()))
}

func TestEveryStepRunsAndNamesALiveInput(t *testing.T) {
	live := liveInputs("", reflect.TypeFor[spec.DomainArgs]())
	assert.Subset(t, live, steppedInputs())
	for _, step := range liveSteps() {
		assert.NotEqual(t, step.apply == nil, step.plug == nil, "%s needs either apply or plug", step.input)
		assert.Equal(t, step.apply != nil, step.stage != 0, "%s: apply and stage go together", step.input)
		if step.limit != "" {
			_, exists := field.Named(reflect.TypeFor[spec.DomainArgs](), step.limit)
			assert.True(t, exists, "%s is no input", step.limit)
		}
	}
}

func steppedInputs() []string {
	var inputs []string
	for _, step := range liveSteps() {
		inputs = append(inputs, step.input)
	}
	for _, step := range diskSteps() {
		for _, input := range step.inputs {
			inputs = append(inputs, "disks."+input)
		}
	}
	return inputs
}

func withoutLiveStep(inputs reflect.Type) []string {
	return slices.DeleteFunc(liveInputs("", inputs), func(path string) bool {
		// The step of an interface sends libvirt all of it.
		return slices.Contains(steppedInputs(), path) || field.Top(path) == "interfaces"
	})
}

// liveInputs lists the paths whose own tag has the effect `live`.
func liveInputs(parent string, inputs reflect.Type) []string {
	var paths []string
	for _, f := range field.Of(inputs) {
		path := field.Key(parent, f.Property)
		if slices.Contains(change.Declared(f), change.Live) {
			paths = append(paths, path)
		}
		if element := field.Elem(f.Type); element.Kind() == reflect.Struct {
			paths = append(paths, liveInputs(path, element)...)
		}
	}
	return paths
}
