package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestCheckPreviewExample(t *testing.T) {
	t.Parallel()
	host, dir := lab.Require(t), t.TempDir()
	program := func(inputs string) {
		project := fmt.Sprintf(`{name: %s, runtime: yaml, plugins: {providers: [{name: %s, path: %s/bin}]},
resources: {vm: {type: "libvirt-native:Domain", properties: {type: qemu, shutdownTimeout: 1s, %s}}}}`,
			harness.ProjectName, harness.PackageName, host.Root, inputs)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte(project), 0o600))
	}
	program("memory: 32MiB")
	s := harness.NewProjectStack(t, host, harness.ProjectName, dir)
	s.Up()

	for inputs, want := range map[string]struct {
		code int
		says string
	}{
		"description: live": {code: 0, says: "^$"},
		"memory: 64MiB":     {code: 1, says: "^restart required: .* memory"},
		"arch: i686":        {code: 1, says: "^replace: .*::vm"},
		"memory: plenty":    {code: 2, says: "is not a size"},
	} {
		program(inputs)
		check := exec.CommandContext(t.Context(), filepath.Join(s.Lab.Root, "examples/ci/check-preview"), "--stack", harness.StackName)
		check.Dir, check.Env = dir, check.Environ()
		for name, value := range s.Engine.Workspace().GetEnvVars() {
			check.Env = append(check.Env, name+"="+value)
		}
		output, _ := check.CombinedOutput()
		assert.Equal(t, want.code, check.ProcessState.ExitCode(), inputs)
		assert.Regexp(t, want.says, string(output), inputs)
	}
}
