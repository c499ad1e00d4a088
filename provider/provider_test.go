package provider

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// An input without an effect would be planned as one that only the provider reads, and an edit of it would do nothing.
func TestEveryInputDeclaresItsEffect(t *testing.T) {
	provider, err := New()
	require.NoError(t, err)
	require.NotEmpty(t, provider.Resources)
	for _, resource := range provider.Resources {
		assert.Empty(t, withoutEffect("", resource.Inputs), resource.Token)
	}
}

func TestMissingAndMisspeltEffectsAreFound(t *testing.T) {
	type nested struct {
		Inherits string `pulumi:"inherits"`
		Misspelt string `pulumi:"misspelt" effect:"live,reboot"`
	}
	type args struct {
		Missing string   `pulumi:"missing"`
		List    []nested `pulumi:"list" effect:"live"`
	}
	assert.Equal(t, []string{"missing", "list.misspelt"}, withoutEffect("", reflect.TypeFor[args]()))
}

// withoutEffect lists the inputs whose tag is missing or misspelt. A nested one may go without, and has its parent's.
func withoutEffect(parent string, inputs reflect.Type) []string {
	var paths []string
	for _, f := range field.Of(inputs) {
		path := field.Key(parent, f.Property)
		tag, tagged := f.Tag.Lookup("effect")
		if (tagged || parent == "") && len(change.Declared(f)) != len(strings.Split(tag, ",")) {
			paths = append(paths, path)
		}
		if element := field.Elem(f.Type); element.Kind() == reflect.Struct {
			paths = append(paths, withoutEffect(path, element)...)
		}
	}
	return paths
}
