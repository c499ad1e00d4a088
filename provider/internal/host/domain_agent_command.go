package host

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
)

const agentCommandTimeout = 30 * time.Second

// AgentCommand sends the guest agent one request in its JSON protocol, and returns the reply. libvirt marks the running
// domain as tainted for that.
func (d Domain) AgentCommand(ctx context.Context, request string) (string, error) {
	return d.agentCommandWithin(ctx, request, agentCommandTimeout)
}

func (d Domain) agentCommandWithin(ctx context.Context, request string, limit time.Duration) (string, error) {
	reply, err := callWith(ctx, d.host.agents.do, func(l *libvirt.Libvirt) (libvirt.OptString, error) {
		return l.QEMUDomainAgentCommand(d.Domain, request, int32(limit.Seconds()), 0)
	})
	return strings.Join(reply, ""), classifyGuestError(err)
}

// The ways in which a request to a guest fails, for errors.Is. The error's text is libvirt's and the agent's own.
var (
	// ErrNoAgent means that no agent takes requests now. A request that met it may still have been carried out.
	ErrNoAgent = errors.New("the guest agent does not answer")
	// ErrGuestForbids means that the agent blocks or lacks the command, or that the guest denies the agent access.
	ErrGuestForbids = errors.New("the guest forbids the request")
	// ErrAgentForgot means that the agent no longer knows a process or an open file, as after a restart.
	ErrAgentForgot = errors.New("the guest agent was restarted")
	// ErrNoSuchUser means that the guest has no such account.
	ErrNoSuchUser = errors.New("the guest has no such user")
	// ErrNotInGuest means that the file, its directory or the program does not exist.
	ErrNotInGuest = errors.New("the guest has no such file")
)

// guestError is a refusal that is also one of the sentinel errors.
type guestError struct{ kind, cause error }

func (e guestError) Error() string   { return e.cause.Error() }
func (e guestError) Unwrap() []error { return []error{e.kind, e.cause} }

// agentPhrases tell the agent's own refusals apart, to which libvirt gives one code. libvirt translates its part of
// the message but quotes the agent's, which is English in a Unix guest. The first match counts.
var agentPhrases = []struct {
	text string
	kind error
}{
	{text: "failed to lookup user", kind: ErrNoSuchUser},
	{text: "'guest-exec-status': Invalid parameter 'pid'", kind: ErrAgentForgot},
	{text: "'guest-exec-status': PID", kind: ErrAgentForgot},
	{text: ": handle '", kind: ErrAgentForgot},
	{text: "No such file or directory", kind: ErrNotInGuest},
	{text: "Permission denied", kind: ErrGuestForbids},
	{text: "the agent is in frozen state", kind: ErrNoAgent}, // during a backup
	{text: "has been disabled", kind: ErrGuestForbids},
	{text: "has not been found", kind: ErrGuestForbids},
}

func classifyGuestError(err error) error {
	switch {
	// The last three: another request holds the agent, the domain is not running, or it has no channel for an agent.
	case HasCode(err, libvirt.ErrAgentUnresponsive, libvirt.ErrAgentUnsynced, libvirt.ErrAgentCommandTimeout,
		libvirt.ErrOperationTimeout, libvirt.ErrOperationInvalid, libvirt.ErrArgumentUnsupported):
		return guestError{kind: ErrNoAgent, cause: err}
	case HasCode(err, libvirt.ErrAccessDenied, libvirt.ErrOperationDenied):
		return guestError{kind: ErrGuestForbids, cause: err}
	case HasCode(err, libvirt.ErrInternalError, libvirt.ErrAgentCommandFailed):
		for _, phrase := range agentPhrases {
			if strings.Contains(err.Error(), phrase.text) {
				return guestError{kind: phrase.kind, cause: err}
			}
		}
	}
	return err
}
