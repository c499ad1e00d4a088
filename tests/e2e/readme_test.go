package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// newKey makes an SSH key, and returns the path of its private half and the text of its public one.
func newKey(t *testing.T) (file, public string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "id")
	require.NoError(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file).Run())
	return file, lab.Read(t, file+".pub")
}

// newREADMEStack returns a stack for the README's program, with nothing changed but its image. It exports "ssh".
func newREADMEStack(t *testing.T, l *lab.Lab, image, publicKey string) *harness.Stack {
	t.Helper()
	block := regexp.MustCompile("(?s)```typescript\n(.*?)```").FindStringSubmatch(lab.Read(t, filepath.Join(l.Root, "README.md")))
	require.NotNil(t, block)
	project, err := json.Marshal(props{
		"name": "readme", "runtime": "nodejs",
		"plugins": props{"providers": list{props{"name": harness.PackageName, "path": filepath.Join(l.Root, "bin")}}},
	})
	require.NoError(t, err)
	dir, example := t.TempDir(), filepath.Join(l.Root, "examples", "typescript")
	for name, content := range map[string]string{
		"Pulumi.yaml":  string(project),
		"index.ts":     regexp.MustCompile(`https://cloud[^"]*`).ReplaceAllLiteralString(block[1], image),
		"package.json": lab.Read(t, filepath.Join(example, "package.json")),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	require.NoError(t, os.Symlink(filepath.Join(example, "node_modules"), filepath.Join(dir, "node_modules")))
	s := harness.NewProjectStack(t, l, "readme", dir)
	s.SetEnv("SSH_PUBLIC_KEY", publicKey)
	return s
}

func exportedSSH(s *harness.Stack) string { return s.Output(s.Project+"-"+harness.StackName, "ssh") }

// logIn runs a command in a guest by a component's sshCommand, from inside the lab, as soon as the guest lets it in.
func logIn(t *testing.T, l *lab.Lab, sshCommand, keyFile, command string) string {
	t.Helper()
	return lab.Eventually(t, func() (string, error) { return tryLogIn(l, sshCommand, keyFile, command) })
}

func tryLogIn(l *lab.Lab, sshCommand, keyFile, command string) (string, error) {
	const options = `-F none -i "$0" -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error`
	return l.TryExec("sh", "-c", `ssh() { command ssh `+options+` "$@"; }; `+sshCommand+` "$1"`, keyFile, command)
}
