package infer

import (
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func checkToy(t *testing.T, req *pulumirpc.CheckRequest) (inputs props, failures map[string]string) {
	t.Helper()
	server, _, _ := serveToy()
	req.Urn, req.Name = toyURN, "car"
	checked, err := server.Check(t.Context(), req)
	require.NoError(t, err)
	failures = map[string]string{}
	for _, f := range checked.Failures {
		failures[f.Property] = f.Reason
	}
	return checked.Inputs.AsMap(), failures
}

func TestCheckStoresInputs(t *testing.T) {
	for name, c := range map[string]struct{ given, want props }{
		"defaults at every depth": {
			given: props{"parts": list{props{"label": "a"}}, "note": nil, "serial": ""},
			want:  props{"color": "red", "parts": list{props{"label": "a", "count": 1.0}}},
		},
		"canonical spellings":       {given: props{"color": "DARKBLUE", "serial": "ab"}, want: props{"color": "darkBlue", "serial": "AB"}},
		"false behind a pointer":    {given: props{"wound": false}, want: props{"color": "red", "wound": false}},
		"the SDKs' own keys":        {given: props{"__defaults": list{}}, want: props{"color": "red"}},
		"a secret by its tag alone": {given: props{"key": "k"}, want: props{"color": "red", "key": secret("k")}},
		"unknowns of every type": {
			given: props{"color": unknown, "size": unknown, "wound": unknown, "motor": unknown, "parts": unknown, "tags": unknown},
		},
		"nested unknowns, which no rule refuses": {
			given: props{"color": "red", "parts": list{unknown, props{"label": unknown, "count": unknown}}, "tags": props{"a.b": unknown}},
		},
		"secrets where they were": {
			given: props{"color": secret("red"), "parts": list{props{"label": secret("a"), "count": 2.0}}, "tags": secret(props{"a": "b"})},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.want == nil {
				c.want = c.given
			}
			c.given["name"], c.want["name"] = "n", "n"
			inputs, failures := checkToy(t, &pulumirpc.CheckRequest{News: wire(t, c.given)})
			assert.Empty(t, failures)
			assert.Equal(t, c.want, inputs)
		})
	}
}

func TestCheckGivesOneFailurePerMistake(t *testing.T) {
	for _, c := range []struct {
		given        props
		path, reason string
	}{
		{given: props{"color": "green"}, path: "color", reason: `"green" is not allowed; use one of: red, darkBlue`},
		{given: props{"color": secret("green")}, reason: "property color (value not shown): [secret] is not allowed"},
		{given: props{"serial": "a b"}, path: "serial", reason: "a b has a space"},
		{given: props{"colour": "red"}, path: "colour", reason: "is not a known property; use one of: name, color,"},
		{given: props{"size": 1.5}, path: "size", reason: "a whole number"},
		{given: props{"size": 1e30}, path: "size", reason: "a whole number"},
		{given: props{"wound": "yes"}, path: "wound", reason: "true or false"},
		{given: props{"parts": props{}}, reason: "property parts (value not shown): has the wrong type; give it a list"},
		{given: props{"parts": list{nil}}, path: "parts[0]", reason: "an object"},
		{given: props{"tags": props{"a b": 1}}, path: `tags["a b"]`, reason: "a string"},
		{given: props{"motor": props{}}, path: "motor.label", reason: "is required"},
		{given: props{"motor": props{"label": "a", "count": 10}}, path: "motor.count", reason: "from 0 to 9"},
		{given: props{"motor": props{"label": "a", "count": "two"}}, path: "motor.count", reason: "a whole number"},
		{given: props{"parts": list{props{"label": "a"}, props{"label": "b", "count": 0}}}, path: "parts[1].count", reason: "is zero"},
	} {
		_, failures := checkToy(t, &pulumirpc.CheckRequest{News: wire(t, c.given)})
		assert.Len(t, failures, 1, c.given)
		assert.Contains(t, failures[c.path], c.reason, c.given)
	}
}

func TestAutonaming(t *testing.T) {
	type options = pulumirpc.CheckRequest_AutonamingOptions
	modes := map[string]*options{
		"default": nil,
		"propose": {Mode: pulumirpc.CheckRequest_AutonamingOptions_PROPOSE, ProposedName: "proposed"},
		"enforce": {Mode: pulumirpc.CheckRequest_AutonamingOptions_ENFORCE, ProposedName: "enforced"},
		"disable": {Mode: pulumirpc.CheckRequest_AutonamingOptions_DISABLE},
	}
	newNames := map[string]string{"default": "^car-[0-9a-f]{7}$", "propose": "^proposed$", "enforce": "^enforced$"}
	for mode, naming := range modes {
		t.Run(mode, func(t *testing.T) {
			inputs, failures := checkToy(t, &pulumirpc.CheckRequest{Autonaming: naming})
			if mode == "disable" {
				assert.Contains(t, failures["name"], "automatic naming is disabled")
			} else {
				assert.Regexp(t, newNames[mode], inputs["name"])
				assert.Contains(t, inputs, autonamedKey)
			}

			for _, name := range []any{"old", secret("old"), unknown} {
				inputs, _ = checkToy(t, &pulumirpc.CheckRequest{Autonaming: naming, News: wire(t, props{"name": name})})
				assert.Equal(t, props{"name": name, "color": "red"}, inputs, "a given name wins")
			}
			for _, name := range []any{"old", secret("old")} {
				inputs, failures = checkToy(t, &pulumirpc.CheckRequest{Autonaming: naming, Olds: wire(t, props{"name": name})})
				assert.Empty(t, failures)
				assert.Equal(t, name, inputs["name"], "an existing name stays")
			}
		})
	}
}

func TestAutonameFollowsTheSeed(t *testing.T) {
	name := func(seed string) any {
		inputs, _ := checkToy(t, &pulumirpc.CheckRequest{RandomSeed: []byte(seed)})
		return inputs["name"]
	}
	first := name("one")
	assert.Equal(t, first, name("one"))
	assert.NotEqual(t, first, name("two"))
}
