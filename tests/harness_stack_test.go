package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const (
	projectName = "e2e"
	stackName   = "test"
)

// stack is a Pulumi stack whose program the test edits between runs of the engine.
type stack struct {
	Lab *lab.Lab
	// Dir holds everything that Pulumi writes: the project, its state and PULUMI_HOME.
	Dir string

	t            *testing.T
	project      string
	engine       auto.Stack
	declarations map[string]declaration
}

// newStack returns an empty stack on the shared lab. It is destroyed when the test ends.
func newStack(t *testing.T) *stack {
	t.Helper()
	return newStackOn(t, lab.Require(t))
}

// newStackOn is newStack for a lab from lab.Start.
func newStackOn(t *testing.T, host *lab.Lab) *stack {
	t.Helper()
	s := &stack{Lab: host, Dir: t.TempDir(), t: t, project: projectName, declarations: map[string]declaration{}}
	project, err := json.Marshal(props{
		"name":    projectName,
		"runtime": "go",
		"plugins": props{"providers": list{props{"name": packageName, "path": filepath.Join(host.Root, "bin")}}},
	})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "Pulumi.yaml"), project, 0o600))
	s.open(s.Dir, auto.Program(func(ctx *pulumi.Context) error {
		runProgram(ctx, s.declarations)
		return nil
	}))
	return s
}

// open creates the stack for the project in projectDir.
func (s *stack) open(projectDir string, options ...auto.LocalWorkspaceOption) {
	s.t.Helper()
	cli, err := sharedCLI()
	require.NoError(s.t, err, "find the Pulumi CLI: run the tests with `make e2e`")
	env := offlineEnv(s.Dir, s.Lab)
	env["VAULT_SERVER_URL"] = startKeyService(s.t)
	env["VAULT_SERVER_TOKEN"] = "unchecked"
	workspace, err := auto.NewLocalWorkspace(s.t.Context(), append(options,
		auto.WorkDir(projectDir), auto.Pulumi(cli), auto.EnvVars(env), auto.SecretsProvider("hashivault://tests"))...)
	require.NoError(s.t, err)
	s.engine, err = auto.NewStack(s.t.Context(), stackName, workspace)
	require.NoError(s.t, err)
	s.t.Cleanup(s.cleanUp)
}

func (s *stack) cleanUp() {
	if len(s.state()) > 0 {
		s.Destroy()
	}
}

// ReserveGuests waits until the test may boot that many guests. Call it once per test, before the first Up.
func (s *stack) ReserveGuests(count int) {
	s.t.Helper()
	lab.ReserveGuests(s.t, count)
	s.t.Cleanup(s.cleanUp) // Cleanups run last first, so the guests are gone before their places are free.
}

// Set declares a resource, or replaces its declaration. The kind is like "Domain", "lb:Pool" or "Provider".
func (s *stack) Set(name, kind string, inputs props, options ...resourceOption) {
	s.declarations[name] = declaration{typeToken(kind), inputs, options}
}

// Patch replaces some top-level inputs of a declared resource. A nil value removes that input.
func (s *stack) Patch(name string, changes props) {
	s.t.Helper()
	require.Contains(s.t, s.declarations, name)
	declared := s.declarations[name]
	patched := props{}
	maps.Copy(patched, declared.inputs)
	maps.Copy(patched, changes)
	declared.inputs = patched
	s.declarations[name] = declared
}

// Remove takes resources out of the program.
func (s *stack) Remove(names ...string) {
	s.t.Helper()
	for _, name := range names {
		require.Contains(s.t, s.declarations, name)
		delete(s.declarations, name)
	}
}

// SetConfig sets stack configuration by its full key, such as "libvirt-native:uri".
// Without that key, the default provider finds the lab through LIBVIRT_DEFAULT_URI.
func (s *stack) SetConfig(key string, value any) {
	s.t.Helper()
	require.NoError(s.t, s.engine.SetConfig(s.t.Context(), key, auto.ConfigValue{Value: fmt.Sprint(value)}))
}

// SetEnv sets an environment variable for the engine and its plugins.
func (s *stack) SetEnv(name, value string) {
	s.engine.Workspace().SetEnvVar(name, value)
}

// stage is one step of a scenario whose steps share a stack.
type stage[S any] struct {
	name string
	run  func(S, *testing.T)
}

// runStages runs each stage as a subtest that the stack reports to, and stops at the first that fails.
func runStages[S any](t *testing.T, s *stack, scenario S, stages []stage[S]) {
	t.Helper()
	for _, step := range stages {
		passed := t.Run(step.name, func(st *testing.T) {
			s.t = st
			defer func() { s.t = t }()
			step.run(scenario, st)
		})
		require.True(t, passed, "the later steps depend on this one")
	}
}
