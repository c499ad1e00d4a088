package release

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const (
	// The source has another version, so whatever the build fails to stamp shows.
	releaseVersion = "7.8.9"
	goSDKModule    = "github.com/libvirt-native/pulumi-libvirt-native/sdk/go"
)

// builtRelease is the output of `make dist` for this machine, with a web server that serves it.
type builtRelease struct{ dir, url string }

// The projects lie outside the checkout and have no `plugins:` entry. They get all that they use from the release.
func TestInstallFromRelease(t *testing.T) {
	t.Parallel()
	host := lab.Require(t)
	release := buildRelease(t, host.Root)
	release.assertChecksums(t)
	home := release.installPlugin(t, host)
	// The docs run the discover command from this place.
	plugins, err := filepath.Glob(filepath.Join(home, "plugins", "resource-libvirt-native-v*", "pulumi-resource-libvirt-native"))
	require.NoError(t, err)
	require.Len(t, plugins, 1)
	assert.Contains(t, runIn(t, home, plugins[0], "discover", "--help"), "pulumi import -f")

	for _, language := range []struct {
		name, runtime string
		installSDK    func(t *testing.T, dir string)
	}{
		{name: "typescript", runtime: "nodejs", installSDK: release.installNodeSDK},
		{name: "python", runtime: "python", installSDK: release.installPythonSDK},
		{name: "go", runtime: "go", installSDK: release.installGoSDK},
	} {
		t.Run(language.name, func(t *testing.T) {
			name, dir := "installed-"+language.name, t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("..", "testdata", "install", language.name))))
			project := fmt.Appendf(nil, "name: %s\nruntime: %s\n", name, language.runtime)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), project, 0o600))
			language.installSDK(t, dir)

			s := harness.NewProjectStack(t, host, name, dir)
			require.NoError(t, os.MkdirAll(filepath.Join(s.Dir, "home"), 0o700))
			require.NoError(t, os.RemoveAll(filepath.Join(s.Dir, "home", "plugins")))
			require.NoError(t, os.Symlink(filepath.Join(home, "plugins"), filepath.Join(s.Dir, "home", "plugins")))
			s.SetEnv("PULUMI_PYTHON_CMD", filepath.Join(dir, "venv", "bin", "python"))
			// A plugin on PATH would otherwise win over the installed one.
			s.SetEnv("PULUMI_IGNORE_AMBIENT_PLUGINS", "true")
			s.Up()

			assertInstalledProgramRan(t, s)
			release.assertAskedFor(t, s)
		})
	}
}

func assertInstalledProgramRan(t *testing.T, s *harness.Stack) {
	t.Helper()
	domain := s.Lab.SavedDomain(t, s.ID("vm"))
	assert.Equal(t, "shut off", s.Lab.Virsh(t, "domstate", s.ID("vm")))
	assert.Equal(t, 2, domain.CPU.Topology.Cores)
	require.Len(t, domain.Devices.Disks, 1)
	assert.Equal(t, "installed", domain.Devices.Disks[0].Serial)
	assert.EqualValues(t, 64<<20, s.Lab.Volume(t, s.ID("disk")).Capacity.Value)
	assert.Equal(t,
		props{"stopped": true, "hostname": s.Lab.Virsh(t, "hostname"), "algorithm": "leastConnections"},
		s.Resource(s.Project+"-"+harness.StackName).Outputs)
}

func buildRelease(t *testing.T, root string) builtRelease {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "dist")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	runIn(t, root, "make", "dist",
		"DIST="+dir, "TARGETS="+runtime.GOOS+"_"+runtime.GOARCH, "VERSION="+releaseVersion, "DOWNLOAD_URL="+server.URL)
	return builtRelease{dir: dir, url: server.URL}
}

func (r builtRelease) assertChecksums(t *testing.T) {
	t.Helper()
	listed, err := os.ReadFile(filepath.Join(r.dir, "checksums.txt"))
	require.NoError(t, err)
	archive := fmt.Sprintf("pulumi-resource-%s-v%s-%s-%s.tar.gz", harness.PackageName, releaseVersion, runtime.GOOS, runtime.GOARCH)
	for _, path := range []string{filepath.Join(r.dir, archive), r.nodePackage(), r.wheel(), r.goPackage()} {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Contains(t, string(listed), fmt.Sprintf("%x  %s\n", sha256.Sum256(content), filepath.Base(path)))
	}
}

// installPlugin has Pulumi itself pick the archive from the server, and returns the PULUMI_HOME that holds the plugin.
func (r builtRelease) installPlugin(t *testing.T, host *lab.Lab) string {
	t.Helper()
	dir := t.TempDir()
	env := harness.OfflineEnv(dir, host)
	pulumi := func(args ...string) string {
		var command []string
		for name, value := range env {
			command = append(command, name+"="+value)
		}
		return runIn(t, dir, "env", append(append(command, "pulumi"), args...)...)
	}
	pulumi("plugin", "install", "resource", harness.PackageName, releaseVersion, "--server", r.url)

	var schema struct{ Version, PluginDownloadURL string }
	require.NoError(t, json.Unmarshal([]byte(pulumi("package", "get-schema", harness.PackageName+"@"+releaseVersion)), &schema))
	assert.Equal(t, releaseVersion, schema.Version)
	assert.Equal(t, r.url, schema.PluginDownloadURL)
	return env["PULUMI_HOME"]
}

// assertAskedFor checks that the SDK named the release's plugin, and where to download it.
func (r builtRelease) assertAskedFor(t *testing.T, s *harness.Stack) {
	t.Helper()
	var providers []props
	for _, stored := range s.State() {
		if string(stored.Type) == harness.TypeToken("Provider") {
			providers = append(providers, stored.Inputs)
		}
	}
	require.Len(t, providers, 1)
	assert.Equal(t, releaseVersion, providers[0]["version"])
	assert.Subset(t, providers[0]["__internal"], props{"pluginDownloadURL": r.url})
}

func (r builtRelease) nodePackage() string {
	return filepath.Join(r.dir, "pulumi-libvirt-native-"+releaseVersion+".tgz")
}

func (r builtRelease) wheel() string {
	return filepath.Join(r.dir, "pulumi_libvirt_native-"+releaseVersion+"-py3-none-any.whl")
}

func (r builtRelease) goPackage() string {
	return filepath.Join(r.dir, "pulumi-libvirt-native-go-"+releaseVersion+".tar.gz")
}

func (r builtRelease) installNodeSDK(t *testing.T, dir string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"main": "index.ts"}`), 0o600))
	runIn(t, dir, "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline", r.nodePackage(), "typescript@5")
}

func (r builtRelease) installPythonSDK(t *testing.T, dir string) {
	t.Helper()
	runIn(t, dir, "python3", "-m", "venv", "venv")
	runIn(t, dir, "venv/bin/pip", "install", "--disable-pip-version-check", "--no-compile", r.wheel())
}

func (r builtRelease) installGoSDK(t *testing.T, dir string) {
	t.Helper()
	sdk := t.TempDir()
	runIn(t, sdk, "tar", "-xzf", r.goPackage())
	runIn(t, dir, "go", "mod", "init", "installed")
	runIn(t, dir, "go", "mod", "edit", "-require", goSDKModule+"@v0.0.0", "-replace", goSDKModule+"="+sdk)
	runIn(t, dir, "go", "mod", "tidy")
}

// runIn runs a command in a directory, and returns its standard output.
func runIn(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return string(out)
}
