package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// SessionHome is the home directory of the user whose session daemon StartSession starts.
const SessionHome = "/home/alice"

// IsModern reports whether the lab runs Debian 13's libvirt, whose QEMU is not root.
func (l *Lab) IsModern() bool {
	_, err := os.Stat(filepath.Join(l.Dir, "is-modern"))
	return err == nil
}

// StartSession starts a lab for this test alone, and returns it with the URI of a session daemon that has no pool. It
// skips the test unless the labs are modern ones.
func StartSession(t testing.TB) *Lab {
	t.Helper()
	if !Require(t).IsModern() {
		t.Skipf("needs a session daemon: run `LIBVIRT_MODERN=1 make e2e RUN=%s`", t.Name())
	}
	l := Start(t)
	uri, err := run(filepath.Join(l.Root, script), "session", l.Dir)
	require.NoError(t, err)
	l.URI, l.Socket = uri, ""
	return l
}

// StartOlder is Start for a lab with the machine's own libvirt, beside modern ones. It skips the test unless the labs are modern.
func StartOlder(t testing.TB) *Lab {
	t.Helper()
	if !Require(t).IsModern() {
		t.Skipf("needs two versions of libvirt: run `LIBVIRT_MODERN=1 make e2e RUN=%s`", t.Name())
	}
	return start(t, "LIBVIRT_MODERN=")
}

// SharedTempDir is t.TempDir for files that QEMU opens, which it cannot there unless it is root.
func SharedTempDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	return dir
}

// RequireSlow skips a test that is too long for `make test`.
func RequireSlow(t testing.TB) {
	t.Helper()
	if os.Getenv("LIBVIRT_SLOW") == "" {
		t.Skip("takes long, so only `make test-slow` runs it")
	}
}
