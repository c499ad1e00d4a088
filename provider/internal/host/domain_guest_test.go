package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestGuestErrorsAreToldApartInAnyLanguage(t *testing.T) {
	const failed = "Interner Fehler: QEMU-Agent-Befehl kann nicht ausgeführt werden: "
	for _, c := range []struct {
		code    libvirt.ErrorNumber
		message string
		want    error
	}{
		{libvirt.ErrAgentUnresponsive, "Gast-Agent antwortet nicht", ErrNoAgent},
		{libvirt.ErrAgentCommandTimeout, "Zeitüberschreitung", ErrNoAgent},
		{libvirt.ErrOperationInvalid, "Domain läuft nicht", ErrNoAgent},
		{libvirt.ErrInternalError, failed + "Command guest-exec has been disabled: the agent is in frozen state", ErrNoAgent},
		{libvirt.ErrInternalError, failed + "The command guest-exec has been disabled for this instance", ErrGuestForbids},
		{libvirt.ErrAgentCommandFailed, failed + "The command guest-exec has not been found", ErrGuestForbids},
		{libvirt.ErrAgentCommandFailed, failed + "failed to open file '/a' (mode: 'rb'): Permission denied", ErrGuestForbids},
		{libvirt.ErrAgentCommandFailed, failed + "failed to open file '/has been disabled': No such file or directory", ErrNotInGuest},
		{libvirt.ErrInternalError, failed + "failed to write to file: No space left on device", nil},
		{libvirt.ErrNoDomain, "No such file or directory", nil},
	} {
		err := classifyGuestError(libvirt.Error{Code: uint32(c.code), Message: c.message})
		for _, kind := range []error{ErrNoAgent, ErrGuestForbids, ErrNotInGuest} {
			assert.Equal(t, errors.Is(kind, c.want), errors.Is(err, kind), "is %q %q?", c.message, kind)
		}
		assert.True(t, HasCode(err, c.code))
	}
}

func bootSmallGuest(t *testing.T, l *lab.Lab) Domain {
	t.Helper()
	lab.ReserveGuests(t, 1)
	def, err := virtxml.ParseDomain(fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory unit='MiB'>256</memory>
		<os><type>hvm</type><kernel>%s</kernel><initrd>%s</initrd><cmdline>quiet</cmdline></os>
		<devices><channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel></devices></domain>`,
		lab.UniqueName("guest"), l.Kernel, l.Initrd))
	require.NoError(t, err)
	d, err := openHost(t, l.URI).DefineDomain(t.Context(), def)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		assert.NoError(t, errors.Join(d.ForceOff(ctx), d.Undefine(ctx, false)))
	})
	_, err = d.ReadGuestFile(t.Context(), "/init")
	require.ErrorIs(t, err, ErrNoAgent, "the domain is off")
	require.NoError(t, d.Start(t.Context()))
	l.BootID(t, d.ID())
	return d
}

func TestFilesAndProgramsInAGuest(t *testing.T) {
	l, ctx := lab.Require(t), t.Context()
	d := bootSmallGuest(t, l)

	content := make([]byte, 2*guestChunk+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for _, want := range [][]byte{content, {}} {
		l.Shell(t, d.ID(), ": >'/tmp/a b'")
		for chunk := range slices.Chunk(want, guestChunk) {
			_, err := d.RunInGuest(ctx, []string{"/bin/sh", "-c", "cat >>'/tmp/a b'"}, chunk)
			require.NoError(t, err)
		}
		assert.Equal(t, fmt.Sprint(len(want)), l.Shell(t, d.ID(), "wc -c <'/tmp/a b'"))
		got, err := d.ReadGuestFile(ctx, "/tmp/a b")
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got), "read back %d of %d bytes", len(got), len(want))
	}

	result, err := d.RunInGuest(ctx, []string{"/bin/sh", "-c", `cat; echo "$0" >&2; exit 3`, "$a 'b'"}, []byte("in"))
	require.NoError(t, err)
	assert.Equal(t, GuestResult{3, []byte("in"), []byte("$a 'b'\n")}, result)
	result, err = d.RunInGuest(ctx, []string{"/bin/sh", "-c", "kill -9 $$"}, nil)
	require.NoError(t, err)
	assert.Equal(t, 137, result.ExitCode)

	result, err = d.RunInGuest(ctx, []string{"/bin/cat"}, content[:guestChunk])
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content[:guestChunk], result.Stdout))
	_, err = d.RunInGuest(ctx, []string{"/bin/cat"}, content)
	require.ErrorContains(t, err, "the request has")

	_, err = d.ReadGuestFile(ctx, "/missing")
	require.ErrorIs(t, err, ErrNotInGuest)
	_, err = d.RunInGuest(ctx, []string{"missing"}, nil)
	require.ErrorIs(t, err, ErrNotInGuest)

	// The guest starts its agent again, which then reads this file.
	l.Shell(t, d.ID(), `mkdir /etc/qemu; printf '[general]\nblacklist=guest-file-open\n' >/etc/qemu/qemu-ga.conf`)
	_, _ = l.TryVirsh("qemu-agent-command", d.ID(), `{"execute":"guest-exec","arguments":{"path":"/bin/sh","arg":["-c","kill $PPID"]}}`)
	lab.Eventually(t, func() (bool, error) {
		if _, err := d.ReadGuestFile(ctx, "/init"); !errors.Is(err, ErrGuestForbids) {
			return false, errors.Join(errors.New("reading is not forbidden"), err)
		}
		return true, nil
	})
}
