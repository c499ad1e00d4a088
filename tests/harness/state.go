package harness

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
func (s *Stack) StateFile() string {
	s.T.Helper()
	content, err := os.ReadFile(s.statePath())
	require.NoError(s.T, err)
	return string(content)
}

// State returns the stored resources. It reads the checkpoint directly, which saves starting the CLI.
func (s *Stack) State() []apitype.ResourceV3 {
	s.T.Helper()
	var file struct {
		Checkpoint apitype.CheckpointV3 `json:"checkpoint"`
	}
	require.NoError(s.T, json.Unmarshal([]byte(s.StateFile()), &file))
	if file.Checkpoint.Latest == nil {
		return nil
	}
	return file.Checkpoint.Latest.Resources
}

// FindResource returns the named resource of a state, or nil. A VirtualMachine's name means its Domain.
func FindResource(resources []apitype.ResourceV3, name string) *apitype.ResourceV3 {
	for i, candidate := range resources {
		if candidate.URN.Name() == name && !candidate.Delete && string(candidate.Type) != TypeToken("VirtualMachine") {
			return &resources[i]
		}
	}
	return nil
}

// Has reports whether the resource is in the stack's state.
func (s *Stack) Has(name string) bool {
	s.T.Helper()
	return FindResource(s.State(), name) != nil
}

// Resource returns the resource's stored state, with its secrets encrypted.
func (s *Stack) Resource(name string) *apitype.ResourceV3 {
	s.T.Helper()
	stored := FindResource(s.State(), name)
	require.NotNil(s.T, stored, "%q is not in the stack's state", name)
	return stored
}

// ID returns the resource's stored ID.
func (s *Stack) ID(name string) string {
	s.T.Helper()
	return string(s.Resource(name).ID)
}

// URN returns the resource's URN, for options such as optup.Replace and optup.Target.
func (s *Stack) URN(name string) string {
	s.T.Helper()
	return string(s.Resource(name).URN)
}

// Inputs returns the resource's stored inputs, without the engine's own keys.
func (s *Stack) Inputs(name string) Props {
	s.T.Helper()
	inputs := Props{}
	for key, value := range s.Resource(name).Inputs {
		if !strings.HasPrefix(key, "__") {
			inputs[key] = value
		}
	}
	return inputs
}

// Value returns the stored output at a path such as "interfaceStatus[0].addresses", or nil if there is none.
// It has JSON's types: a number is a float64, an array a list and an object props.
func (s *Stack) Value(name, path string) any {
	s.T.Helper()
	value, _ := lookUp(resource.NewPropertyMapFromMap(s.Resource(name).Outputs), path)
	return value.Mappable()
}

// Output is Value for an output that must be a string.
func (s *Stack) Output(name, path string) string {
	s.T.Helper()
	value := s.Value(name, path)
	text, isString := value.(string)
	require.True(s.T, isString, "%s.%s is %#v, not a plain string", name, path, value)
	return text
}

// IsSecret reports whether the output at the path is stored encrypted.
func (s *Stack) IsSecret(name, path string) bool {
	s.T.Helper()
	object, _ := s.Value(name, path).(Props)
	return object[resource.SigKey] == resource.SecretSig
}

// ComponentOutputs returns the stored outputs of a VirtualMachine itself.
func (s *Stack) ComponentOutputs(name string) Props {
	s.T.Helper()
	parent := s.Resource(name).Parent
	for _, candidate := range s.State() {
		if candidate.URN == parent {
			return candidate.Outputs
		}
	}
	return nil
}

// Forget drops a resource from the state, as when the engine is killed before it hears of a creation.
func (s *Stack) Forget(name string) {
	s.T.Helper()
	workspace := s.Engine.Workspace()
	var env []string
	for key, value := range workspace.GetEnvVars() {
		env = append(env, key+"="+value)
	}
	_, stderr, _, err := workspace.PulumiCommand().Run(s.T.Context(), s.Dir, nil, nil, nil, env,
		"state", "delete", "--yes", "--stack", StackName, s.URN(name))
	require.NoError(s.T, err, stderr)
}

// ForgetAll empties the state, so that nothing is destroyed when the test ends.
func (s *Stack) ForgetAll() {
	s.T.Helper()
	require.NoError(s.T, os.WriteFile(s.statePath(), []byte("{}"), 0o600))
}

func (s *Stack) statePath() string {
	return filepath.Join(s.Dir, ".pulumi", "stacks", s.Project, StackName+".json")
}
