// Package guest works inside a running guest through the QEMU guest agent: it reads files, runs programs, and follows
// cloud-init. It needs no SSH and no route to the guest.
package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

const (
	// maxRequestBytes fits the buffer of the agent's socket. With libvirt 9.0, a request of 350 KB was never answered.
	maxRequestBytes = 100 << 10
	chunkBytes      = 64 << 10
	// maxFileBytes keeps a guest from filling the provider's memory.
	maxFileBytes = 16 << 20

	firstExitPoll = 20 * time.Millisecond
	lastExitPoll  = time.Second
)

// ReadFile returns a file of up to 16 MiB. Like every raw agent command, it marks the running domain as tainted.
func ReadFile(ctx context.Context, d host.Domain, path string) ([]byte, error) {
	var content []byte
	err := withFile(ctx, d, path, func(handle int64) error {
		for len(content) <= maxFileBytes {
			chunk, err := agentCommand[struct {
				Data []byte `json:"buf-b64"`
				EOF  bool   `json:"eof"`
			}](ctx, d, "guest-file-read", arguments{"handle": handle, "count": chunkBytes})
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

// withFile opens a file in the guest for use. It closes the file even after ctx has ended, since the agent would keep
// it open for ever.
func withFile(ctx context.Context, d host.Domain, path string, use func(handle int64) error) error {
	handle, err := agentCommand[int64](ctx, d, "guest-file-open", arguments{"path": path, "mode": "rb"})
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

func awaitExit(ctx context.Context, d host.Domain, pid int64) (Result, error) {
	for pause := firstExitPoll; ; pause = min(2*pause, lastExitPoll) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		}
		status, err := agentCommand[struct {
			Exited           bool
			ExitCode, Signal int
			Stdout           []byte `json:"out-data"`
			Stderr           []byte `json:"err-data"`
		}](ctx, d, "guest-exec-status", arguments{"pid": pid})
		if status.Signal != 0 {
			status.ExitCode = 128 + status.Signal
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
		return reply.Return, err
	}
	if err := json.Unmarshal([]byte(answer), &reply); err != nil {
		return reply.Return, fmt.Errorf("decode the agent's reply to %s: %w", command, err)
	}
	return reply.Return, nil
}
