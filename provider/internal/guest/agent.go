// Package guest works inside a running guest through the QEMU guest agent, so it needs no SSH and no route to the guest.
// It holds the resources File, Command, AuthorizedKeys and FileSystem, and follows cloud-init.
package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

const (
	// maxRequestBytes fits the buffer of the agent's socket. With libvirt 9.0, a request of 350 KB was never answered.
	maxRequestBytes = 100 << 10
	writeChunkBytes = 64 << 10
	readChunkBytes  = 512 << 10
	// maxFileBytes keeps a guest from filling the provider's memory.
	maxFileBytes = 16 << 20

	firstExitPoll = 20 * time.Millisecond
	lastExitPoll  = time.Second
	// signalBase is what a shell adds to a signal's number to make an exit code.
	signalBase = 128
)

// ReadFile returns a file of up to 16 MiB. Like every raw agent command, it marks the running domain as tainted.
func ReadFile(ctx context.Context, d host.Domain, path string) ([]byte, error) {
	var content []byte
	err := withFile(ctx, d, path, "rb", func(handle int64) error {
		for len(content) <= maxFileBytes {
			chunk, err := agentCommand[struct {
				Data []byte `json:"buf-b64"`
				EOF  bool   `json:"eof"`
			}](ctx, d, "guest-file-read", arguments{"handle": handle, "count": readChunkBytes})
			content = append(content, chunk.Data...)
			atEnd := chunk.EOF || len(chunk.Data) == 0
			if err != nil || (atEnd && len(content) <= maxFileBytes) {
				return err
			}
		}
		return fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	})
	if err != nil {
		return nil, d.WrapError("read "+path+" in", err)
	}
	return content, nil
}

// writeFile fills a file. It calls progress, unless that is nil, with the number of bytes that have been sent.
func writeFile(ctx context.Context, d host.Domain, path string, content []byte, progress func(sent int)) error {
	return d.WrapError("write a file in", withFile(ctx, d, path, "wb", func(handle int64) error {
		for sent := 0; sent < len(content); {
			chunk := content[sent:min(sent+writeChunkBytes, len(content))]
			written, err := agentCommand[struct{ Count int }](ctx, d, "guest-file-write", arguments{"handle": handle, "buf-b64": chunk})
			if err != nil {
				return err
			}
			if written.Count != len(chunk) {
				return errors.New("the guest took only a part; check that its disk has room")
			}
			sent += len(chunk)
			if progress != nil {
				progress(sent)
			}
		}
		return nil
	}))
}

// withFile opens a file in the guest for use. It closes the file even after ctx has ended, since the agent would keep
// it open for ever.
func withFile(ctx context.Context, d host.Domain, path, mode string, use func(handle int64) error) error {
	handle, err := agentCommand[int64](ctx, d, "guest-file-open", arguments{"path": path, "mode": mode})
	if err != nil {
		return err
	}
	err = use(handle)
	if err != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), host.AgentTimeout)
		defer cancel()
	}
	_, closeErr := agentCommand[struct{}](ctx, d, "guest-file-close", arguments{"handle": handle})
	return cmp.Or(err, closeErr)
}

// Result is how a program in a guest ended.
type Result struct {
	// ExitCode is 128 plus the signal's number for a program that was killed, as in a shell.
	ExitCode       int
	Stdout, Stderr []byte
}

// Run runs a program as the agent's user, without a shell, and waits for it. argv[0] is a path, or a name on the
// agent's PATH. stdin may be nil; more than 64 KiB may not fit in a request. An exit code other than zero is no error.
// When ctx ends first, the program goes on running.
func Run(ctx context.Context, d host.Domain, argv []string, stdin []byte) (Result, error) {
	if len(argv) == 0 {
		return Result{}, d.WrapError("run a program in", errors.New("none was named"))
	}
	request := arguments{"path": argv[0], "arg": argv[1:], "capture-output": true}
	if len(stdin) > 0 {
		request["input-data"] = stdin
	}
	var result Result
	process, err := agentCommand[struct{ PID int64 }](ctx, d, "guest-exec", request)
	if err == nil {
		result, err = awaitExit(ctx, d, process.PID)
	}
	return result, d.WrapError("run "+argv[0]+" in", err)
}

// runScript runs a shell script, and returns its trimmed output. If it fails, the error is what it wrote to stderr.
func runScript(ctx context.Context, d host.Domain, text string) (string, error) {
	result, err := Run(ctx, d, []string{"/bin/sh"}, []byte(text))
	switch {
	case errors.Is(err, host.ErrNotInGuest):
		return "", fmt.Errorf("domain %q has no /bin/sh; only Linux guests are supported", d.Name)
	case err != nil:
		return "", err
	case result.ExitCode > signalBase: // The agent's service was stopped, and took the script with it.
		return "", fmt.Errorf("%w, or the script was killed in domain %q", host.ErrAgentForgot, d.Name)
	case result.ExitCode != 0:
		return "", fmt.Errorf("%s (in domain %q)", cmp.Or(tail(result.Stderr), "a script failed"), d.Name)
	default:
		return strings.TrimSpace(string(result.Stdout)), nil
	}
}

// tail returns as much of the end of a program's output as fits in a message.
func tail(output []byte) string {
	const mostLines, mostBytes = 15, 1200
	whole := strings.TrimSpace(string(output))
	lines := strings.Split(whole[max(0, len(whole)-mostBytes):], "\n")
	if len(whole) > mostBytes && len(lines) > 1 {
		lines = lines[1:] // It is only the end of a line.
	}
	end := strings.Join(lines[max(0, len(lines)-mostLines):], "\n")
	if end != whole {
		return "…\n" + end
	}
	return end
}

func awaitExit(ctx context.Context, d host.Domain, pid int64) (Result, error) {
	for delay := firstExitPoll; ; delay = min(2*delay, lastExitPoll) {
		if err := pause(ctx, delay); err != nil {
			return Result{}, err
		}
		status, err := agentCommand[struct {
			Exited           bool
			ExitCode, Signal int
			Stdout           []byte `json:"out-data"`
			Stderr           []byte `json:"err-data"`
		}](ctx, d, "guest-exec-status", arguments{"pid": pid})
		if status.Signal != 0 {
			status.ExitCode = signalBase + status.Signal
		}
		if err != nil || status.Exited {
			return Result{ExitCode: status.ExitCode, Stdout: status.Stdout, Stderr: status.Stderr}, err
		}
	}
}

// arguments are those of an agent command. JSON writes a []byte as base64, as the agent wants it.
type arguments map[string]any

func agentCommand[T any](ctx context.Context, d host.Domain, command string, args arguments) (T, error) {
	var reply struct{ Return T }
	request, err := json.Marshal(map[string]any{"execute": command, "arguments": args})
	if err != nil {
		return reply.Return, fmt.Errorf("encode %s: %w", command, err)
	}
	if len(request) > maxRequestBytes {
		return reply.Return, fmt.Errorf("the request has %d bytes, and the agent takes %d", len(request), maxRequestBytes)
	}
	answer, err := d.AgentCommand(ctx, string(request))
	if err != nil {
		return reply.Return, explainRefusal(command, err)
	}
	if err := json.Unmarshal([]byte(answer), &reply); err != nil {
		return reply.Return, fmt.Errorf("decode the agent's reply to %s: %w", command, err)
	}
	return reply.Return, nil
}

// explainRefusal says how to allow a command that the agent or the guest forbids.
func explainRefusal(command string, err error) error {
	if !errors.Is(err, host.ErrGuestForbids) {
		return err
	}
	return fmt.Errorf("%w; allow the agent %s: in the guest, add it to the agent's --allow-rpcs or take it out of --block-rpcs "+
		"(on RHEL and its kin, in /etc/sysconfig/qemu-ga) and restart qemu-guest-agent; SELinux may forbid it too", err, commandFamily(command))
}

// commandFamily lists a command with those that are needed along with it, so that one edit in the guest is enough.
func commandFamily(command string) string {
	if strings.HasPrefix(command, "guest-ssh-") {
		return "guest-ssh-get-authorized-keys, guest-ssh-add-authorized-keys and guest-ssh-remove-authorized-keys (from version 5.2)"
	}
	return "guest-exec, guest-exec-status, guest-file-open, guest-file-read, guest-file-write and guest-file-close"
}
