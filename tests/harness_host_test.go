package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func xmlFile(t *testing.T, document string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "object.xml")
	require.NoError(t, os.WriteFile(file, []byte(document), 0o600))
	return file
}

// defineByHand saves an object as a virsh user would. The prefix is "net-" for a network and "" for a domain.
func defineByHand(t *testing.T, l *lab.Lab, prefix, name, xml string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "definition.xml")
	require.NoError(t, os.WriteFile(file, []byte(xml), 0o600))
	l.Virsh(t, prefix+"define", file)
	t.Cleanup(func() {
		// The test may already have stopped or deleted it.
		_, _ = l.TryVirsh(prefix+"destroy", name)
		_, _ = l.TryVirsh(prefix+"undefine", name)
	})
	l.Virsh(t, prefix+"start", name)
}

// assertNetworkXML checks both the live and the saved definition. A fragment that starts with ! must be absent.
func assertNetworkXML(t *testing.T, l *lab.Lab, network string, fragments ...string) {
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

// bridgeIndex changes whenever a network restarts, because libvirt makes its bridge anew.
func bridgeIndex(t *testing.T, l *lab.Lab, bridge string) string {
	t.Helper()
	index, _, _ := strings.Cut(l.Exec(t, "ip", "-oneline", "link", "show", bridge), ":")
	return index
}

func requireEmptyHost(t *testing.T, host *lab.Lab) {
	t.Helper()
	require.Empty(t, host.Virsh(t, "list --all; net-list --all; pool-list --all; secret-list"))
	require.Empty(t, host.Exec(t, "ls", "-A", "/var/lib/libvirt/images"))
}
