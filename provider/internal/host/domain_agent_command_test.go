package host

import (
	"errors"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
)

func TestGuestErrorsAreToldApartInAnyLanguage(t *testing.T) {
	const failed = "Interner Fehler: QEMU-Agent-Befehl kann nicht ausgeführt werden: "
	for _, c := range []struct {
		code    libvirt.ErrorNumber
		message string
		want    error
	}{
		{code: libvirt.ErrAgentUnresponsive, message: "Gast-Agent antwortet nicht", want: ErrNoAgent},
		{code: libvirt.ErrAgentCommandTimeout, message: "Zeitüberschreitung", want: ErrNoAgent},
		{code: libvirt.ErrOperationInvalid, message: "Domain läuft nicht", want: ErrNoAgent},
		{
			code: libvirt.ErrInternalError, message: failed + "Command guest-exec has been disabled: the agent is in frozen state", want: ErrNoAgent,
		},
		{code: libvirt.ErrInternalError, message: failed + "The command guest-exec has been disabled for this instance", want: ErrGuestForbids},
		{code: libvirt.ErrAgentCommandFailed, message: failed + "The command guest-exec has not been found", want: ErrGuestForbids},
		{
			code: libvirt.ErrAgentCommandFailed, message: failed + "failed to open file '/a' (mode: 'rb'): Permission denied", want: ErrGuestForbids,
		},
		{
			code: libvirt.ErrAgentCommandFailed, message: failed + "failed to open file '/has been disabled': No such file or directory",
			want: ErrNotInGuest,
		},
		{code: libvirt.ErrInternalError, message: failed + "failed to write to file: No space left on device", want: nil},
		{code: libvirt.ErrNoDomain, message: "No such file or directory", want: nil},
	} {
		err := classifyGuestError(libvirt.Error{Code: uint32(c.code), Message: c.message})
		for _, kind := range []error{ErrNoAgent, ErrGuestForbids, ErrNotInGuest} {
			assert.Equal(t, errors.Is(kind, c.want), errors.Is(err, kind), "is %q %q?", c.message, kind)
		}
		assert.True(t, HasCode(err, c.code))
	}
}
