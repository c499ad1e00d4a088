package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestASessionDaemonIsStartedOnDemand(t *testing.T) {
	if !lab.Require(t).IsModern() {
		t.Skip("needs the ordinary user of a modern lab: run `make test-modern`")
	}
	l, plugin := lab.Start(t), filepath.Join(lab.SharedTempDir(t), "plugin")
	l.Exec(t, "install", os.Args[0], plugin)

	l.Exec(t, "setpriv", "--reuid", "alice", "--regid", "alice", "--init-groups", "--reset-env",
		"env", dialVariable+"=qemu:///session", plugin)

	assert.NotEmpty(t, l.Exec(t, "pgrep", "--uid", "alice", "libvirtd"))
}
