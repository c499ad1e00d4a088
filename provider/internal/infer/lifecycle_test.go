package infer

import (
	"context"
	"errors"
	"fmt"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCreateCarriesSecretsToOutputs(t *testing.T) {
	server, _, _ := serveToy()
	inputs := props{"name": "n", "note": secret("s"), "tags": props{"a": secret("b")}}
	created, err := server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN, Properties: wire(t, inputs)})
	require.NoError(t, err)
	assert.Equal(t, "toy-1", created.Id)
	assert.Equal(t, props{"name": "n", "color": "red", "note": secret("s"), "tags": secret(props{"a": "b"}), "bytes": float64(1 << 40)},
		created.Properties.AsMap())
}

func TestCreatePreviewCallsNothing(t *testing.T) {
	server, y, _ := serveToy()
	y.act = func(context.Context, ToyArgs) error { return errors.New("was called") }
	inputs := wire(t, props{"name": "n", "motor": unknown, "note": secret("s")})
	created, err := server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN, Properties: inputs, Preview: true})
	require.NoError(t, err)
	assert.Empty(t, created.Id)
	assert.Equal(t, props{"name": "n", "color": "red", "motor": unknown, "note": secret("s"), "size": unknown, "bytes": unknown},
		created.Properties.AsMap())
}

func TestUpdatePreviewKeepsStableOutputsKnown(t *testing.T) {
	server, _, _ := serveToy()
	updated, err := server.Update(t.Context(), &pulumirpc.UpdateRequest{
		Urn: toyURN, Preview: true, Olds: wire(t, props{"size": 3, "bytes": 7}), News: wire(t, props{"wound": unknown}),
	})
	require.NoError(t, err)
	assert.Equal(t, props{"color": "red", "size": 3.0, "wound": unknown, "bytes": unknown}, updated.Properties.AsMap())
}

func TestUpdateKeepsTheMarkOfAKeptSecret(t *testing.T) {
	server, _, _ := serveToy()
	updated, err := server.Update(t.Context(), &pulumirpc.UpdateRequest{
		Urn: toyURN, Olds: wire(t, props{"size": secret(3), "note": secret("s")}), News: wire(t, props{"note": "public"}),
	})
	require.NoError(t, err)
	assert.Equal(t, props{"color": "red", "size": secret(3.0), "note": "public", "bytes": 0.0}, updated.Properties.AsMap())
}

func TestRead(t *testing.T) {
	server, y, _ := serveToy()
	y.found = ReadResponse[toyState]{ID: "uuid", State: toyState{ToyArgs: ToyArgs{Color: "red", Note: "drifted", Key: "k"}, Bytes: 7}}

	imported, err := server.Read(t.Context(), &pulumirpc.ReadRequest{Urn: toyURN, Id: "name"})
	require.NoError(t, err)
	assert.Equal(t, "uuid", imported.Id)
	assert.Equal(t, props{"color": "red", "note": "drifted", "key": secret("k")}, imported.Inputs.AsMap())

	refresh := &pulumirpc.ReadRequest{
		Urn: toyURN, Id: "uuid", Inputs: wire(t, props{autonamedKey: true}), Properties: wire(t, props{"note": secret("s")}),
	}
	refreshed, err := server.Read(t.Context(), refresh)
	require.NoError(t, err)
	assert.Equal(t, props{"color": "red", "note": secret("drifted"), "key": secret("k"), autonamedKey: true}, refreshed.Inputs.AsMap())
	assert.Equal(t, props{"color": "red", "note": secret("drifted"), "key": secret("k"), "bytes": 7.0}, refreshed.Properties.AsMap())

	y.found = ReadResponse[toyState]{}
	gone, err := server.Read(t.Context(), refresh)
	require.NoError(t, err)
	assert.Empty(t, gone.Id)
	assert.Nil(t, gone.Properties)

	y.act = func(context.Context, ToyArgs) error { return errors.New("no route") }
	_, err = server.Read(t.Context(), refresh)
	assert.EqualError(t, err, "no route", "an error must not pass for absence")
}

func TestPartialFailureRecordsState(t *testing.T) {
	server, y, _ := serveToy()
	inputs := wire(t, props{"note": secret("hunter2"), "color": "red"})
	create := &pulumirpc.CreateRequest{Urn: toyURN, Properties: inputs}
	y.act = func(_ context.Context, args ToyArgs) error {
		return fmt.Errorf("wind up: %w", Partial(errors.New("stuck at "+args.Note)))
	}
	_, createErr := server.Create(t.Context(), create)
	_, updateErr := server.Update(t.Context(), &pulumirpc.UpdateRequest{
		Urn: toyURN, Id: "toy-1", News: inputs, Olds: wire(t, props{"color": secret("red")}),
	})
	for _, err := range []error{createErr, updateErr} {
		object := partialState(err)
		require.NotNil(t, object)
		assert.Equal(t, "toy-1", object.Id)
		assert.Equal(t, []string{"wind up: stuck at [secret]"}, object.Reasons)
		assert.Equal(t, secret("hunter2"), object.Properties.AsMap()["note"])
		assert.Equal(t, inputs.AsMap(), object.Inputs.AsMap())
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.Equal(t, secret("red"), partialState(updateErr).Properties.AsMap()["color"], "it may still be the old value")

	y.act = func(context.Context, ToyArgs) error { return errors.New("nothing was made") }
	_, err := server.Create(t.Context(), create)
	require.Error(t, err)
	assert.Nil(t, partialState(err))
	assert.NoError(t, Partial(nil))
}
