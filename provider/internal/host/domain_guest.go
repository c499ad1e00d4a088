package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// The ways in which a request to a guest fails, for errors.Is. The error's text is libvirt's and the agent's own.
var (
	// ErrNoAgent means that no agent takes requests now. A request that met it may still have been carried out.
	ErrNoAgent = errors.New("the guest agent does not answer")
	// ErrGuestForbids means that the agent blocks or lacks the command, or that the guest denies the agent access.
	ErrGuestForbids = errors.New("the guest forbids the request")
	// ErrNotInGuest means that the file, its directory or the program does not exist.
	ErrNotInGuest = errors.New("the guest has no such file")
)

const (
	guestCommandSeconds = 30
	// maxGuestRequest fits the buffer of the agent's socket. With libvirt 9.0, a request of 350 KB was never answered.
	maxGuestRequest = 100 << 10
	guestChunk      = 64 << 10
	// maxGuestFile keeps a guest from filling the provider's memory.
	maxGuestFile = 16 << 20

	firstExitPoll = 20 * time.Millisecond
	lastExitPoll  = time.Second
)

// ReadGuestFile returns a file of up to 16 MiB. Like every raw agent command, it marks the running domain as tainted.
func (d Domain) ReadGuestFile(ctx context.Context, path string) ([]byte, error) {
	var content []byte
	err := d.withGuestFile(ctx, path, func(handle int64) error {
		for len(content) <= maxGuestFile {
			chunk, err := guestCommand[struct {
				Data []byte `json:"buf-b64"`
				EOF  bool   `json:"eof"`
			}](ctx, d, "guest-file-read", arguments{"handle": handle, "count": guestChunk})
			content = append(content, chunk.Data...)
			if err != nil || len(content) <= maxGuestFile && (chunk.EOF || len(chunk.Data) == 0) {
				return err
			}
		}
		return fmt.Errorf("it is larger than %d MiB", maxGuestFile>>20)
	})
	if err != nil {
		return nil, domainError("read "+path+" in", d.Name, err)
	}
	return content, nil
}

// withGuestFile closes the file even after ctx has ended, since the agent would keep it open for ever.
func (d Domain) withGuestFile(ctx context.Context, path string, use func(handle int64) error) error {
	handle, err := guestCommand[int64](ctx, d, "guest-file-open", arguments{"path": path, "mode": "rb"})
	if err != nil {
		return err
	}
	err = use(handle)
	if err != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), agentPatience)
		defer cancel()
	}
	if _, closeErr := guestCommand[struct{}](ctx, d, "guest-file-close", arguments{"handle": handle}); err == nil {
		return closeErr
	}
	return err
}

// GuestResult is how a program in a guest ended.
type GuestResult struct {
	// ExitCode is 128 plus the signal's number for a program that was killed, as in a shell.
	ExitCode       int
	Stdout, Stderr []byte
}

// RunInGuest runs a program as the agent's user, without a shell, and waits for it. argv[0] is a path, or a name on the
// agent's PATH. stdin may be nil; more than 64 KiB may not fit in a request. An exit code other than zero is no error.
// When ctx ends first, the program goes on running.
func (d Domain) RunInGuest(ctx context.Context, argv []string, stdin []byte) (GuestResult, error) {
	if len(argv) == 0 {
		return GuestResult{}, domainError("run a program in", d.Name, errors.New("none was named"))
	}
	request := arguments{"path": argv[0], "arg": argv[1:], "capture-output": true}
	if len(stdin) > 0 {
		request["input-data"] = stdin
	}
	var result GuestResult
	process, err := guestCommand[struct{ PID int64 }](ctx, d, "guest-exec", request)
	if err == nil {
		result, err = d.awaitExit(ctx, process.PID)
	}
	return result, domainError("run "+argv[0]+" in", d.Name, err)
}

func (d Domain) awaitExit(ctx context.Context, pid int64) (GuestResult, error) {
	for pause := firstExitPoll; ; pause = min(2*pause, lastExitPoll) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return GuestResult{}, context.Cause(ctx)
		}
		status, err := guestCommand[struct {
			Exited           bool
			ExitCode, Signal int
			Stdout           []byte `json:"out-data"`
			Stderr           []byte `json:"err-data"`
		}](ctx, d, "guest-exec-status", arguments{"pid": pid})
		if status.Signal != 0 {
			status.ExitCode = 128 + status.Signal
		}
		if err != nil || status.Exited {
			return GuestResult{status.ExitCode, status.Stdout, status.Stderr}, err
		}
	}
}

// arguments are those of an agent command. JSON writes a []byte as base64, as the agent wants it.
type arguments map[string]any

func guestCommand[T any](ctx context.Context, d Domain, command string, args arguments) (T, error) {
	var reply struct{ Return T }
	request, err := json.Marshal(map[string]any{"execute": command, "arguments": args})
	if err != nil {
		return reply.Return, fmt.Errorf("encode %s: %w", command, err)
	}
	if len(request) > maxGuestRequest {
		return reply.Return, fmt.Errorf("the request has %d bytes, and the agent takes %d", len(request), maxGuestRequest)
	}
	answer, err := callWith(ctx, d.host.agents.do, func(l *libvirt.Libvirt) (libvirt.OptString, error) {
		return l.QEMUDomainAgentCommand(d.Domain, string(request), guestCommandSeconds, 0)
	})
	if err != nil {
		return reply.Return, classifyGuestError(err)
	}
	if err := json.Unmarshal([]byte(strings.Join(answer, "")), &reply); err != nil {
		return reply.Return, fmt.Errorf("decode the agent's reply to %s: %w", command, err)
	}
	return reply.Return, nil
}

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
	{"No such file or directory", ErrNotInGuest},
	{"Permission denied", ErrGuestForbids},
	{"the agent is in frozen state", ErrNoAgent}, // during a backup
	{"has been disabled", ErrGuestForbids},
	{"has not been found", ErrGuestForbids},
}

func classifyGuestError(err error) error {
	switch {
	// The last three: another request holds the agent, the domain is not running, or it has no channel for an agent.
	case HasCode(err, libvirt.ErrAgentUnresponsive, libvirt.ErrAgentUnsynced, libvirt.ErrAgentCommandTimeout,
		libvirt.ErrOperationTimeout, libvirt.ErrOperationInvalid, libvirt.ErrArgumentUnsupported):
		return guestError{ErrNoAgent, err}
	case HasCode(err, libvirt.ErrAccessDenied, libvirt.ErrOperationDenied):
		return guestError{ErrGuestForbids, err}
	case HasCode(err, libvirt.ErrInternalError, libvirt.ErrAgentCommandFailed):
		for _, phrase := range agentPhrases {
			if strings.Contains(err.Error(), phrase.text) {
				return guestError{phrase.kind, err}
			}
		}
	}
	return err
}
