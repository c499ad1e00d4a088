package infer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFailuresKeepTheEngineFromPrintingADocument(t *testing.T) {
	for _, value := range []any{"password: x", "two\nlines", "a://b:c@d", strings.Repeat("a", 100), secret("green"), list{"a"}} {
		_, failures := checkToy(t, &pulumirpc.CheckRequest{News: wire(t, props{"colour": value})})
		assert.Contains(t, failures[""], "property colour (value not shown): is not a known property", value)
	}
	_, failures := checkToy(t, &pulumirpc.CheckRequest{News: wire(t, props{"key": true})})
	assert.Contains(t, failures[""], "property key (value not shown): ", "secret by its tag alone")
}

func TestFailuresHideSecretNumbersAndKeys(t *testing.T) {
	_, failures := checkToy(t, &pulumirpc.CheckRequest{News: wire(t, props{
		"motor": secret(props{"label": "a", "count": 77}), "tags": secret(props{"hunter2": 1}),
	})})
	assert.Equal(t, map[string]string{
		"motor.count":   "the number is out of range; choose a number from 0 to 9",
		"tags.[secret]": "has the wrong type; give it a string",
	}, failures)
}

func TestOnlyTheFirstFailuresAreShown(t *testing.T) {
	_, failures := checkToy(t, &pulumirpc.CheckRequest{News: wire(t, props{"parts": slices.Repeat(list{props{}}, 1000)})})
	assert.Len(t, failures, maxFailures)
	assert.Contains(t, failures["parts[19].label"], "and 980 more failures")
}

func TestAnotherResourcesSecretsAreHiddenOnRequest(t *testing.T) {
	server, y, _ := serveToy()
	_, err := server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN, Properties: wire(t, props{"note": secret("run: login tulip")})})
	require.NoError(t, err)
	y.act = func(ctx context.Context, _ ToyArgs) error {
		GetLogger(ctx).HideRunSecrets()
		return errors.New("the guest failed at tulip")
	}
	_, err = server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN})
	assert.EqualError(t, err, "the guest failed at [secret]")
}

func TestOnlyInputsMakeAWordOfASecretPublic(t *testing.T) {
	server, y, _ := serveToy()
	y.act = func(context.Context, ToyArgs) error { return errors.New("car, tulip, daisy") }
	_, err := server.Update(t.Context(), &pulumirpc.UpdateRequest{
		Urn: toyURN, Olds: wire(t, props{"note": "daisy"}), News: wire(t, props{"name": "tulip", "note": secret("daisy; tulip; car")}),
	})
	assert.EqualError(t, err, "car, tulip, [secret]")
}

func TestAConfigThatIsNoSecretStaysInMessages(t *testing.T) {
	server, y, _ := serveToy()
	_, err := server.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: wire(t, props{"uri": "toy://tulip"})})
	require.NoError(t, err)
	y.act = func(context.Context, ToyArgs) error { return errors.New("cannot reach toy://tulip") }
	_, err = server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN, Properties: wire(t, props{"key": "tulip ssh-ed25519 AAAA"})})
	assert.EqualError(t, err, "cannot reach toy://tulip")
}
