// Package harness runs the real Pulumi engine and the built plugin against a lab, for the end-to-end tests.
// CONTRIBUTING.md shows how to write a test with it.
package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// The names of every stack from NewStack, and of its project.
const (
	ProjectName = "e2e"
	StackName   = "test"
)

// Stack is a Pulumi stack whose program the test edits between runs of the engine.
type Stack struct {
	Lab *lab.Lab
	// Dir holds everything that Pulumi writes: the project, its state and PULUMI_HOME.
	Dir string
	// Project is the name of the stack's project.
	Project string
	// T is the test that the stack reports to. RunStages points it at each subtest in turn.
	T *testing.T
	// Engine is the Automation API's stack, for what the harness does not wrap.
	Engine auto.Stack
	// RunTimeout limits one run, in place of the usual limit, for a program that waits longer than the provider's default.
	RunTimeout time.Duration

	declarations map[string]declaration
}

// NewStack returns an empty stack on the shared lab. It is destroyed when the test ends.
func NewStack(t *testing.T) *Stack {
	t.Helper()
	return NewStackOn(t, lab.Require(t))
}

// NewStackOn is newStack for a lab from lab.Start.
func NewStackOn(t *testing.T, host *lab.Lab) *Stack {
	t.Helper()
	s := &Stack{Lab: host, Dir: t.TempDir(), T: t, Project: ProjectName, declarations: map[string]declaration{}}
	s.UsePlugin("bin")
	s.open(s.Dir, auto.Program(func(ctx *pulumi.Context) error {
		runProgram(ctx, s.declarations)
		return nil
	}))
	return s
}

// UsePlugin makes a stack from NewStack run the plugin in a directory of the checkout, such as "bin/idle".
func (s *Stack) UsePlugin(dir string) {
	s.T.Helper()
	project, err := json.Marshal(Props{
		"name":    ProjectName,
		"runtime": "go",
		"plugins": Props{"providers": List{Props{"name": PackageName, "path": filepath.Join(s.Lab.Root, dir)}}},
	})
	require.NoError(s.T, err)
	require.NoError(s.T, os.WriteFile(filepath.Join(s.Dir, "Pulumi.yaml"), project, 0o600))
}

// ShareProgramWith makes the stack run the other's program, so that an edit of either is an edit of both.
func (s *Stack) ShareProgramWith(other *Stack) { s.declarations = other.declarations }

// open creates the stack for the project in projectDir.
func (s *Stack) open(projectDir string, options ...auto.LocalWorkspaceOption) {
	s.T.Helper()
	cli, err := sharedCLI()
	require.NoError(s.T, err, "find the Pulumi CLI: run the tests with `make e2e`")
	env := OfflineEnv(s.Dir, s.Lab)
	env["VAULT_SERVER_URL"] = startKeyService(s.T)
	env["VAULT_SERVER_TOKEN"] = "unchecked"
	workspace, err := auto.NewLocalWorkspace(s.T.Context(), append(options,
		auto.WorkDir(projectDir), auto.Pulumi(cli), auto.EnvVars(env), auto.SecretsProvider("hashivault://tests"))...)
	require.NoError(s.T, err)
	s.Engine, err = auto.NewStack(s.T.Context(), StackName, workspace)
	require.NoError(s.T, err)
	s.T.Cleanup(s.CleanUp)
}

// CleanUp destroys whatever the stack holds. It runs when the test ends; call it from a cleanup that must come after
// it.
func (s *Stack) CleanUp() {
	if len(s.State()) > 0 {
		s.Destroy()
	}
}

// ReserveGuests waits until the test may boot that many guests. Call it once per test, before the first Up.
func (s *Stack) ReserveGuests(count int) {
	s.T.Helper()
	lab.ReserveGuests(s.T, count)
	s.T.Cleanup(s.CleanUp) // Cleanups run last first, so the guests are gone before their places are free.
}

// Set declares a resource, or replaces its declaration. The kind is like "Domain", "lb:Pool" or "Provider".
func (s *Stack) Set(name, kind string, inputs Props, options ...Option) {
	s.declarations[name] = declaration{token: TypeToken(kind), inputs: inputs, options: options}
}

// Patch replaces some top-level inputs of a declared resource. A nil value removes that input.
func (s *Stack) Patch(name string, changes Props) {
	s.T.Helper()
	require.Contains(s.T, s.declarations, name)
	declared := s.declarations[name]
	patched := Props{}
	maps.Copy(patched, declared.inputs)
	maps.Copy(patched, changes)
	declared.inputs = patched
	s.declarations[name] = declared
}

// Declared returns a copy of a resource's top-level inputs, as the program has them.
func (s *Stack) Declared(name string) Props {
	s.T.Helper()
	require.Contains(s.T, s.declarations, name)
	return maps.Clone(s.declarations[name].inputs)
}

// Remove takes resources out of the program.
func (s *Stack) Remove(names ...string) {
	s.T.Helper()
	for _, name := range names {
		require.Contains(s.T, s.declarations, name)
		delete(s.declarations, name)
	}
}

// SetConfig sets stack configuration by its full key, such as "libvirt-native:uri".
// Without that key, the default provider finds the lab through LIBVIRT_DEFAULT_URI.
func (s *Stack) SetConfig(key string, value any) {
	s.T.Helper()
	require.NoError(s.T, s.Engine.SetConfig(s.T.Context(), key, auto.ConfigValue{Value: fmt.Sprint(value)}))
}

// SetEnv sets an environment variable for the engine and its plugins.
func (s *Stack) SetEnv(name, value string) {
	s.Engine.Workspace().SetEnvVar(name, value)
}

// SetSecretConfig is SetConfig for a secret.
func (s *Stack) SetSecretConfig(key, value string) {
	s.T.Helper()
	require.NoError(s.T, s.Engine.SetConfig(s.T.Context(), key, auto.ConfigValue{Value: value, Secret: true}))
}

// NewExampleStack returns a stack for a directory of examples/. It runs the example where it is, since that finds the
// plugin and its SDK by relative paths.
func NewExampleStack(t *testing.T, host *lab.Lab, example string) *Stack {
	t.Helper()
	dir := filepath.Join(host.Root, "examples", example)
	settings := filepath.Join(dir, "Pulumi."+StackName+".yaml")
	require.NoError(t, os.RemoveAll(settings))
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(settings)) })

	s := NewProjectStack(t, host, "vm-"+example, dir)
	// The pinned Python host is too old to learn of the project's virtualenv from the engine.
	s.SetEnv("PULUMI_PYTHON_CMD", filepath.Join(dir, "venv", "bin", "python"))
	return s
}

// Stage is one step of a scenario whose steps share a stack.
type Stage[S any] struct {
	Name string
	Run  func(S, *testing.T)
}

// RunStages runs each stage as a subtest that the stack reports to, and stops at the first that fails.
func RunStages[S any](t *testing.T, s *Stack, scenario S, stages []Stage[S]) {
	t.Helper()
	for _, step := range stages {
		passed := t.Run(step.Name, func(st *testing.T) {
			s.T = st
			defer func() { s.T = t }()
			step.Run(scenario, st)
		})
		require.True(t, passed, "the later steps depend on this one")
	}
}

// NewProjectStack returns a stack for the project of that name in dir, whose program is a file there.
func NewProjectStack(t *testing.T, host *lab.Lab, project, dir string) *Stack {
	t.Helper()
	s := &Stack{Lab: host, Dir: t.TempDir(), T: t, Project: project}
	s.open(dir)
	return s
}
