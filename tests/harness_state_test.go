package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
)

// StateFile returns the checkpoint as it is stored, with its secrets encrypted.
func (s *stack) StateFile() string {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.Dir, ".pulumi", "stacks", s.project, stackName+".json"))
	require.NoError(s.t, err)
	return string(content)
}

// state reads the checkpoint directly, which saves starting the CLI.
func (s *stack) state() []apitype.ResourceV3 {
	s.t.Helper()
	var file struct {
		Checkpoint apitype.CheckpointV3 `json:"checkpoint"`
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.StateFile()), &file))
	if file.Checkpoint.Latest == nil {
		return nil
	}
	return file.Checkpoint.Latest.Resources
}

// findResource takes a VirtualMachine's name to mean its Domain.
func findResource(resources []apitype.ResourceV3, name string) *apitype.ResourceV3 {
	for i, candidate := range resources {
		if candidate.URN.Name() == name && !candidate.Delete && string(candidate.Type) != typeToken("VirtualMachine") {
			return &resources[i]
		}
	}
	return nil
}

// Has reports whether the resource is in the stack's state.
func (s *stack) Has(name string) bool {
	s.t.Helper()
	return findResource(s.state(), name) != nil
}

// Resource returns the resource's stored state, with its secrets encrypted.
func (s *stack) Resource(name string) *apitype.ResourceV3 {
	s.t.Helper()
	stored := findResource(s.state(), name)
	require.NotNil(s.t, stored, "%q is not in the stack's state", name)
	return stored
}

func (s *stack) ID(name string) string {
	s.t.Helper()
	return string(s.Resource(name).ID)
}

// URN is for options such as optup.Replace and optup.Target.
func (s *stack) URN(name string) string {
	s.t.Helper()
	return string(s.Resource(name).URN)
}

// Inputs returns the resource's stored inputs, without the engine's own keys.
func (s *stack) Inputs(name string) props {
	s.t.Helper()
	inputs := props{}
	for key, value := range s.Resource(name).Inputs {
		if !strings.HasPrefix(key, "__") {
			inputs[key] = value
		}
	}
	return inputs
}

// Value returns the stored output at a path such as "interfaceStatus[0].addresses", or nil if there is none.
// It has JSON's types: a number is a float64, an array a list and an object props.
func (s *stack) Value(name, path string) any {
	s.t.Helper()
	value, _ := lookUp(resource.NewPropertyMapFromMap(s.Resource(name).Outputs), path)
	return value.Mappable()
}

// Output is Value for an output that must be a string.
func (s *stack) Output(name, path string) string {
	s.t.Helper()
	value := s.Value(name, path)
	text, isString := value.(string)
	require.True(s.t, isString, "%s.%s is %#v, not a plain string", name, path, value)
	return text
}

// IsSecret reports whether the output at the path is stored encrypted.
func (s *stack) IsSecret(name, path string) bool {
	s.t.Helper()
	object, _ := s.Value(name, path).(props)
	return object[resource.SigKey] == resource.SecretSig
}

// componentOutputs returns the stored outputs of a VirtualMachine itself.
func (s *stack) componentOutputs(name string) props {
	s.t.Helper()
	parent := s.Resource(name).Parent
	for _, candidate := range s.state() {
		if candidate.URN == parent {
			return candidate.Outputs
		}
	}
	return nil
}
