package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// XMLFile writes a document to a temporary file for virsh, and returns its path.
func XMLFile(t *testing.T, document string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "object.xml")
	require.NoError(t, os.WriteFile(file, []byte(document), 0o600))
	return file
}

// DefineByHand saves an object as a virsh user would. The prefix is "net-" for a network and "" for a domain.
func DefineByHand(t *testing.T, l *lab.Lab, prefix, name, xml string) {
	t.Helper()
	file := XMLFile(t, xml)
	l.Virsh(t, prefix+"define", file)
	t.Cleanup(func() {
		// The test may already have stopped or deleted it.
		_, _ = l.TryVirsh(prefix+"destroy", name)
		_, _ = l.TryVirsh(prefix+"undefine", name)
	})
	// libvirt gives the same bridge to two networks that are defined at the same moment.
	_, err := l.TryVirsh(prefix+"start", name)
	if err != nil && strings.Contains(err.Error(), "error creating bridge") {
		_, err = l.TryVirsh(fmt.Sprintf("net-undefine %s; net-define %s; net-start %[1]s", name, file))
	}
	require.NoError(t, err)
}

// AssertNetworkXML checks both the live and the saved definition. A fragment that starts with ! must be absent.
func AssertNetworkXML(t *testing.T, l *lab.Lab, network string, fragments ...string) {
	t.Helper()
	for _, xml := range []string{l.Virsh(t, "net-dumpxml", network), l.Virsh(t, "net-dumpxml", "--inactive", network)} {
		for _, fragment := range fragments {
			if absent, negated := strings.CutPrefix(fragment, "!"); negated {
				assert.NotContains(t, xml, absent)
			} else {
				assert.Contains(t, xml, fragment)
			}
		}
	}
}

// BridgeIndex returns the kernel's index of a bridge. It changes when a network restarts, as libvirt makes the bridge
// anew.
func BridgeIndex(t *testing.T, l *lab.Lab, bridge string) string {
	t.Helper()
	index, _, _ := strings.Cut(l.Exec(t, "ip", "-oneline", "link", "show", bridge), ":")
	return index
}

// RequireEmptyHost fails the test if a lab from lab.Start has any domain, network, pool, secret or image file.
func RequireEmptyHost(t *testing.T, host *lab.Lab) {
	t.Helper()
	require.Empty(t, host.Virsh(t, "list --all; net-list --all; pool-list --all; secret-list"))
	require.Empty(t, host.Exec(t, "ls", "-A", "/var/lib/libvirt/images"))
}

// SecretValue returns a Secret's value. It reads the daemon's own file, since libvirt reveals a private value to no
// client.
func SecretValue(s *Stack, secret apitype.ResourceV3) string {
	return s.Lab.Exec(s.T, "base64", "--decode", "/etc/libvirt/secrets/"+string(secret.ID)+".base64")
}
