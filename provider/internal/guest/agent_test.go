package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func bootSmallGuest(t *testing.T, l *lab.Lab) host.Domain {
	t.Helper()
	lab.ReserveGuests(t, 1)
	def, err := virtxml.ParseDomain(fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory unit='MiB'>256</memory>
		<os><type>hvm</type><kernel>%s</kernel><initrd>%s</initrd><cmdline>quiet</cmdline></os>
		<devices><channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel></devices></domain>`,
		lab.UniqueName("guest"), l.Kernel, l.Initrd))
	require.NoError(t, err)
	h, err := host.New(transport.Config{URI: l.URI})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	d, err := h.DefineDomain(t.Context(), def)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		assert.NoError(t, errors.Join(d.ForceOff(ctx), d.Undefine(ctx, false)))
	})
	_, err = ReadFile(t.Context(), d, "/init")
	require.ErrorIs(t, err, host.ErrNoAgent, "the domain is off")
	require.NoError(t, d.Start(t.Context()))
	l.BootID(t, d.ID())
	return d
}

func TestFilesAndProgramsInAGuest(t *testing.T) {
	l, ctx := lab.Require(t), t.Context()
	d := bootSmallGuest(t, l)

	content := make([]byte, readChunkBytes+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for _, want := range [][]byte{content, {}} {
		l.Shell(t, d.ID(), ": >'/tmp/a b'")
		for chunk := range slices.Chunk(want, writeChunkBytes) {
			_, err := Run(ctx, d, []string{"/bin/sh", "-c", "cat >>'/tmp/a b'"}, chunk)
			require.NoError(t, err)
		}
		assert.Equal(t, fmt.Sprint(len(want)), l.Shell(t, d.ID(), "wc -c <'/tmp/a b'"))
		got, err := ReadFile(ctx, d, "/tmp/a b")
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got), "read back %d of %d bytes", len(got), len(want))
	}

	result, err := Run(ctx, d, []string{"/bin/sh", "-c", `cat; echo "$0" >&2; exit 3`, "$a 'b'"}, []byte("in"))
	require.NoError(t, err)
	assert.Equal(t, Result{ExitCode: 3, Stdout: []byte("in"), Stderr: []byte("$a 'b'\n")}, result)
	result, err = Run(ctx, d, []string{"/bin/sh", "-c", "kill -9 $$"}, nil)
	require.NoError(t, err)
	assert.Equal(t, 137, result.ExitCode)

	result, err = Run(ctx, d, []string{"/bin/cat"}, content[:writeChunkBytes])
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content[:writeChunkBytes], result.Stdout))
	_, err = Run(ctx, d, []string{"/bin/cat"}, content)
	require.ErrorContains(t, err, "the request has")

	_, err = ReadFile(ctx, d, "/missing")
	require.ErrorIs(t, err, host.ErrNotInGuest)
	_, err = Run(ctx, d, []string{"missing"}, nil)
	require.ErrorIs(t, err, host.ErrNotInGuest)

	// The guest starts its agent again, which then reads this file. SIGTERM can leave an agent hanging.
	l.Shell(t, d.ID(), `mkdir /etc/qemu; printf '[general]\nblacklist=guest-file-open\n' >/etc/qemu/qemu-ga.conf`)
	_, _ = l.TryVirsh("qemu-agent-command", d.ID(), `{"execute":"guest-exec","arguments":{"path":"/bin/sh","arg":["-c","kill -KILL $PPID"]}}`)
	lab.Eventually(t, func() (bool, error) {
		if _, err := ReadFile(ctx, d, "/init"); !errors.Is(err, host.ErrGuestForbids) {
			return false, errors.Join(errors.New("reading is not forbidden"), err)
		}
		return true, nil
	})
}
