package infer

import (
	"context"
	"fmt"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestErrorsAndLogsHideSecrets(t *testing.T) {
	server, y, engine := serveToy()
	_, err := server.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: wire(t, props{"uri": secret("toy://vault")})})
	require.NoError(t, err)
	y.act = func(ctx context.Context, args ToyArgs) error {
		message := fmt.Sprintf("%s %q %s %s %s %s %s",
			args.Name, args.Note, args.Note, args.Serial, args.Key, args.Tags["a"], GetConfig[toyConfig](ctx).URI)
		GetLogger(ctx).Warningf("%s", message)
		GetLogger(ctx).InfoStatus(message)
		return fmt.Errorf("%s", message)
	}
	_, err = server.Delete(t.Context(), &pulumirpc.DeleteRequest{Urn: toyURN, Properties: wire(t, props{
		"name": "public", "note": secret("two\nlines"), "serial": secret("respelled"), "key": "by-tag",
		"tags": secret(props{"a": "by-tag and more"}),
	})})
	const want = "public [secret] [secret] [secret] [secret] [secret] [secret]"
	require.EqualError(t, err, want)
	assert.Equal(t, &messages{kept: []string{"warning car: " + want}, statuses: []string{"car: " + want, "car: "}}, engine)
}

func TestCustomTimeoutsEndEveryOperation(t *testing.T) {
	server, y, _ := serveToy()
	y.act = func(ctx context.Context, _ ToyArgs) error {
		if _, limited := ctx.Deadline(); limited {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	run := func(seconds float64) []error {
		_, createErr := server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN, Timeout: seconds})
		_, readErr := server.Read(t.Context(), &pulumirpc.ReadRequest{Urn: toyURN, Timeout: seconds})
		_, updateErr := server.Update(t.Context(), &pulumirpc.UpdateRequest{Urn: toyURN, Timeout: seconds})
		_, deleteErr := server.Delete(t.Context(), &pulumirpc.DeleteRequest{Urn: toyURN, Timeout: seconds})
		return []error{createErr, readErr, updateErr, deleteErr}
	}
	for _, err := range run(0.01) {
		assert.ErrorContains(t, err, "deadline exceeded")
	}
	assert.Equal(t, make([]error, 4), run(0))
}

func TestCancelEndsOperationsAndKeepsTheirState(t *testing.T) {
	server, y, _ := serveToy()
	started, result := make(chan struct{}), make(chan error)
	y.act = func(ctx context.Context, _ ToyArgs) error {
		close(started)
		<-ctx.Done()
		return Partial(ctx.Err())
	}
	go func() {
		_, err := server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN})
		result <- err
	}()
	<-started
	_, err := server.Cancel(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, "toy-1", partialState(<-result).GetId())

	y.act = func(ctx context.Context, _ ToyArgs) error { return ctx.Err() }
	_, err = server.Delete(t.Context(), &pulumirpc.DeleteRequest{Urn: toyURN})
	assert.ErrorContains(t, err, "canceled", "nothing begins after Cancel")
}

func TestPanicFailsOneRequest(t *testing.T) {
	server, y, _ := serveToy()
	y.act = func(_ context.Context, args ToyArgs) error {
		if args.Note != "" {
			panic("dropped " + args.Note)
		}
		return nil
	}
	_, err := server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN, Properties: wire(t, props{"note": secret("hunter2")})})
	require.ErrorContains(t, err, "please report it: dropped [secret]")
	require.ErrorContains(t, err, "server_test.go")
	_, err = server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: toyURN})
	assert.NoError(t, err)
}

func TestUnknownResourceTypeNamesTheFix(t *testing.T) {
	server, _, _ := serveToy()
	_, err := server.Check(t.Context(), &pulumirpc.CheckRequest{Urn: "urn:pulumi:dev::shop::toys:index:Kite::k"})
	assert.ErrorContains(t, err, "has no toys:index:Kite; install the version that matches the SDK")
}

func TestConfigArrivesInAnyForm(t *testing.T) {
	for _, c := range []struct {
		loud any
		want bool
	}{
		{loud: true, want: true},
		{loud: "true", want: true},
		{loud: secret("true"), want: true},
		{loud: secret(true), want: true},
		{loud: "false", want: false},
		{loud: nil, want: false},
	} {
		server, y, _ := serveToy()
		args := wire(t, props{"uri": "true", "loud": c.loud, "version": "1.2.3", "__internal": props{}})
		checked, err := server.CheckConfig(t.Context(), &pulumirpc.CheckRequest{News: args})
		require.NoError(t, err)
		assert.Empty(t, checked.Failures)
		assert.Equal(t, "1.2.3", checked.Inputs.AsMap()["version"])

		_, err = server.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: args})
		require.NoError(t, err)
		var got toyConfig
		y.act = func(ctx context.Context, _ ToyArgs) error {
			got = GetConfig[toyConfig](ctx)
			return nil
		}
		_, err = server.Delete(t.Context(), &pulumirpc.DeleteRequest{Urn: toyURN})
		require.NoError(t, err)
		assert.Equal(t, toyConfig{URI: "true", Loud: c.want}, got, c.loud)
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	server, _, _ := serveToy()
	args := wire(t, props{"loud": "very", "uri": unknown})
	checked, err := server.CheckConfig(t.Context(), &pulumirpc.CheckRequest{News: args})
	require.NoError(t, err)
	require.Len(t, checked.Failures, 1)
	assert.Equal(t, "loud", checked.Failures[0].Property)
	_, err = server.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: args})
	assert.EqualError(t, err, "loud: has the wrong type; give it true or false")
}

func TestConfigNeverReplaces(t *testing.T) {
	server, _, _ := serveToy()
	diff, err := server.DiffConfig(t.Context(), &pulumirpc.DiffRequest{
		Olds: wire(t, props{"uri": "a", "version": "1.0.0"}), News: wire(t, props{"uri": "b", "version": "2.0.0"}),
	})
	require.NoError(t, err)
	assert.Empty(t, diff.Replaces)
	assert.Empty(t, diff.DetailedDiff)
	assert.NotEqual(t, pulumirpc.DiffResponse_DIFF_NONE, diff.Changes, "the engine would go on with the old config")
}
