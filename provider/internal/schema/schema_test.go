package schema

import (
	"reflect"
	"testing"

	pulumischema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// Toy is a thing
// to play with.
//
// Wind it up.
type Toy struct {
	// Its name.
	Name string `pulumi:"name,optional" provider:"autoname"`
	// Its chips.
	Chips []*ToyCPU `pulumi:"chips"`
	// Its key.
	Key string `pulumi:"key,optional" provider:"secret"`
	// Its wheels.
	Wheels int `pulumi:"wheels,optional" default:"4"`
	// Its tags.
	Tags map[string]bool `pulumi:"tags,optional" omitted:"keep"`
}

type toyState struct {
	Toy
	// Its size.
	Bytes uint64 `pulumi:"bytes"`
	Owed  bool   `pulumi:"__owed,optional"`
}

// ToyCPU is a chip.
type ToyCPU struct {
	// Its pace.
	Pace Pace `pulumi:"pace"`
}

// Pace is how fast a chip runs.
type Pace string

func (Pace) Values() []field.EnumValue {
	return []field.EnumValue{{Name: "Slow", Value: "slow", Description: "Not fast."}}
}

// shop is the config.
type shop struct{}

func inferToy[I, O any](t *testing.T) (pulumischema.PackageSpec, error) {
	t.Helper()
	docs, err := ReadDocs(".")
	require.NoError(t, err)
	signature := infer.Signature{Token: "index:Toy", Type: reflect.TypeFor[I](), Inputs: reflect.TypeFor[I](), Outputs: reflect.TypeFor[O]()}
	config := infer.InferredConfig{Type: reflect.TypeFor[shop]()}
	return Infer(infer.Provider{Name: "toys", Config: config, Resources: []infer.InferredResource{{Signature: signature}}}, docs)
}

func TestInfer(t *testing.T) {
	type typeSpec = pulumischema.TypeSpec
	spec, err := inferToy[Toy, toyState](t)
	require.NoError(t, err)
	toy := spec.Resources["toys:index:Toy"]
	assert.Equal(t, "A thing to play with.\n\nWind it up.", toy.Description)
	assert.Equal(t, map[string]pulumischema.PropertySpec{
		"name":   {TypeSpec: typeSpec{Type: "string"}, Description: "Its name."},
		"chips":  {TypeSpec: typeSpec{Type: "array", Items: &typeSpec{Ref: "#/types/toys:index:ToyCpu"}}, Description: "Its chips."},
		"key":    {TypeSpec: typeSpec{Type: "string"}, Description: "Its key.", Secret: true},
		"wheels": {TypeSpec: typeSpec{Type: "integer"}, Description: "Its wheels. Defaults to `4`."},
		"tags": {
			TypeSpec:    typeSpec{Type: "object", AdditionalProperties: &typeSpec{Type: "boolean"}},
			Description: "Its tags. Omitting it later keeps the present value.",
		},
	}, toy.InputProperties)
	assert.Equal(t, []string{"chips"}, toy.RequiredInputs)
	assert.ElementsMatch(t, []string{"name", "chips", "wheels", "bytes"}, toy.Required)
	assert.Equal(t, "number", toy.Properties["bytes"].Type)
	assert.NotContains(t, toy.Properties, "__owed")
	assert.Equal(t, []pulumischema.EnumValueSpec{{Name: "Slow", Value: "slow", Description: "Not fast."}}, spec.Types["toys:index:Pace"].Enum)

	_, diagnostics, err := pulumischema.BindSpec(spec, pulumischema.NewNullLoader(), pulumischema.ValidationOptions{})
	require.NoError(t, err)
	assert.Empty(t, diagnostics)
}

type mood string

func (mood) Values() []field.EnumValue { return []field.EnumValue{{Name: "Glum", Value: "glum"}} }

type careless struct {
	Mood mood `pulumi:"mood"`
	// Its weight.
	Weight float32 `pulumi:"weight"`
}

func TestInferRefusesWhatItCannotDescribe(t *testing.T) {
	_, err := inferToy[careless, careless](t)
	for _, what := range []string{"schema.careless", "schema.careless.Mood", "schema.mood", "schema.mood glum"} {
		assert.ErrorContains(t, err, what+" has no description")
	}
	assert.ErrorContains(t, err, "float32 is not a type that a property can have")
}
