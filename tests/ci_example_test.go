package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestCheckPreviewExample(t *testing.T) {
	t.Parallel()
	s := &stack{Lab: lab.Require(t), Dir: t.TempDir(), t: t, project: projectName}
	program := func(inputs string) {
		project := fmt.Sprintf(`{name: %s, runtime: yaml, plugins: {providers: [{name: %s, path: %s/bin}]},
resources: {vm: {type: "libvirt-native:Domain", properties: {type: qemu, shutdownTimeout: 1s, %s}}}}`,
			projectName, packageName, s.Lab.Root, inputs)
		require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "Pulumi.yaml"), []byte(project), 0o600))
	}
	program("memory: 32MiB")
	s.open(s.Dir)
	s.Up()

	for inputs, want := range map[string]struct {
		code int
		says string
	}{
		"description: live": {0, "^$"},
		"memory: 64MiB":     {1, "^restart required: .* memory"},
		"name: another":     {1, "^replace: .*::vm"},
		"memory: plenty":    {2, "is not a size"},
	} {
		program(inputs)
		check := exec.CommandContext(t.Context(), filepath.Join(s.Lab.Root, "examples/ci/check-preview"), "--stack", stackName)
		check.Dir, check.Env = s.Dir, check.Environ()
		for name, value := range s.engine.Workspace().GetEnvVars() {
			check.Env = append(check.Env, name+"="+value)
		}
		output, _ := check.CombinedOutput()
		assert.Equal(t, want.code, check.ProcessState.ExitCode(), inputs)
		assert.Regexp(t, want.says, string(output), inputs)
	}
}
