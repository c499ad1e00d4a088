package harness

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// OfflineEnv keeps Pulumi's files in dir, and keeps it away from the network and from the machine's own libvirt.
// The backend writes no metadata files, because a killed engine can leave one empty and then cannot load the stack.
func OfflineEnv(dir string, host *lab.Lab) map[string]string {
	return map[string]string{
		"LIBVIRT_DEFAULT_URI":                           host.URI,
		"PULUMI_HOME":                                   filepath.Join(dir, "home"),
		"PULUMI_BACKEND_URL":                            "file://" + dir + "?metadata=skip",
		"PULUMI_DISABLE_REGISTRY_RESOLVE":               "true",
		"PULUMI_SKIP_UPDATE_CHECK":                      "true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION":   "true",
		"PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
		// The CLI lives for a moment, so collecting its garbage often is wasted work.
		"GOGC": "400",
	}
}

// startKeyService stands in for Vault's transit engine and returns its URL. With a passphrase instead, every run
// would spend over a second on deriving a key. The service hands the stack's data key back unwrapped; Pulumi
// still encrypts each secret with that key.
func startKeyService(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Plaintext, Ciphertext string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		reply := Props{"ciphertext": request.Plaintext, "plaintext": request.Ciphertext}
		assert.NoError(t, json.NewEncoder(w).Encode(Props{"data": reply}))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var sharedCLI = sync.OnceValues(func() (auto.PulumiCommand, error) {
	cli, err := auto.NewPulumiCommand(nil)
	return leanCLI{PulumiCommand: cli}, err
})

// leanCLI answers the queries that the Automation API makes after every operation without starting the CLI.
// The harness never reads their results, and they would be most of the cost of a small run.
type leanCLI struct{ auto.PulumiCommand }

func (c leanCLI) Run(
	ctx context.Context, dir string, stdin io.Reader, stdout, stderr []io.Writer, env []string, args ...string,
) (string, string, int, error) {
	switch command := strings.Join(args, " "); {
	case strings.HasPrefix(command, "stack history"):
		return "[]", "", 0, nil
	case strings.HasPrefix(command, "stack output"):
		return "{}", "", 0, nil
	default:
		return c.PulumiCommand.Run(ctx, dir, stdin, stdout, stderr, env, args...)
	}
}
