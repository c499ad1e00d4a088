package tests

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const (
	projectName = "e2e"
	stackName   = "test"
	passphrase  = "lab"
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
	config       props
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
	s.writeJSON("Pulumi.yaml", props{
		"name":    projectName,
		"runtime": "go",
		"plugins": props{"providers": list{props{"name": packageName, "path": filepath.Join(host.Root, "bin")}}},
	})
	s.open(auto.Program(func(ctx *pulumi.Context) error {
		runProgram(ctx, s.declarations)
		return nil
	}))
	return s
}

// open creates the stack for the project in s.Dir.
func (s *stack) open(options ...auto.LocalWorkspaceOption) {
	s.t.Helper()
	cli, err := sharedCLI()
	require.NoError(s.t, err, "find the Pulumi CLI: run the tests with `make e2e`")
	options = append(options, auto.WorkDir(s.Dir), auto.Pulumi(cli), auto.EnvVars(offlineEnv(s.Dir, s.Lab)))
	workspace, err := auto.NewLocalWorkspace(s.t.Context(), options...)
	require.NoError(s.t, err)
	s.engine, err = auto.NewStack(s.t.Context(), stackName, workspace)
	require.NoError(s.t, err)
	s.t.Cleanup(s.cleanUp)
}

func offlineEnv(dir string, host *lab.Lab) map[string]string {
	return map[string]string{
		"LIBVIRT_DEFAULT_URI":                           host.URI,
		"PULUMI_HOME":                                   filepath.Join(dir, "home"),
		"PULUMI_BACKEND_URL":                            "file://" + dir,
		"PULUMI_CONFIG_PASSPHRASE":                      passphrase,
		"PULUMI_SKIP_UPDATE_CHECK":                      "true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION":   "true",
		"PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
	}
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
	if s.config == nil {
		s.config = props{}
	}
	s.config[key] = value
	s.writeSettings()
}

// SetEnv sets an environment variable for the engine and its plugins.
func (s *stack) SetEnv(name, value string) {
	s.engine.Workspace().SetEnvVar(name, value)
}

func (s *stack) writeSettings() {
	s.t.Helper()
	settings, err := s.engine.Workspace().StackSettings(s.t.Context(), stackName)
	require.NoError(s.t, err)
	s.writeJSON("Pulumi."+stackName+".yaml", props{"encryptionsalt": settings.EncryptionSalt, "config": s.config})
}

// writeJSON also serves for YAML files, of which JSON is a subset.
func (s *stack) writeJSON(name string, content any) {
	s.t.Helper()
	encoded, err := json.Marshal(content)
	require.NoError(s.t, err)
	path := filepath.Join(s.Dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, encoded, 0o600))
}

// leanCLI answers the queries that the Automation API makes after every operation without starting the CLI.
// The harness never reads their results, and they would be most of the cost of a small run.
type leanCLI struct{ auto.PulumiCommand }

func (c leanCLI) Run(
	ctx context.Context, dir string, stdin io.Reader, stdout, stderr []io.Writer, env []string, args ...string,
) (string, string, int, error) {
	switch {
	case slices.Equal(args[:2], []string{"stack", "history"}):
		return "[]", "", 0, nil
	case slices.Equal(args[:2], []string{"stack", "output"}):
		return "{}", "", 0, nil
	default:
		return c.PulumiCommand.Run(ctx, dir, stdin, stdout, stderr, env, args...)
	}
}

var sharedCLI = sync.OnceValues(func() (auto.PulumiCommand, error) {
	cli, err := auto.NewPulumiCommand(nil)
	return leanCLI{cli}, err
})
