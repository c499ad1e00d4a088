package lab

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Get fetches a URL from inside the lab, where guests are reachable, and retries for as long as Soon does. For a guest
// that may still be booting, call AwaitAgent first. The small guest's page is its boot id.
func (l *Lab) Get(t testing.TB, url string) string {
	t.Helper()
	return Soon(t, func() (string, error) { return l.TryGet(url) })
}

// TryGet is one attempt of Get.
func (l *Lab) TryGet(url string) (string, error) {
	return l.TryExec("curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "10", url)
}

// AwaitAgent waits for as long as a boot may take, until the guest's agent answers.
func (l *Lab) AwaitAgent(t testing.TB, domain string) {
	t.Helper()
	Eventually(t, func() (struct{}, error) {
		reply, err := askAgent[struct{}](l, domain, "guest-ping", map[string]any{})
		return reply, l.FinalIfOff(domain, err)
	})
}

// BootID returns a value that changes whenever the guest boots. It waits for the guest's agent.
func (l *Lab) BootID(t testing.TB, domain string) string {
	t.Helper()
	return l.Shell(t, domain, "cat /proc/sys/kernel/random/boot_id")
}

// Shell waits for the guest's agent, runs a shell command through it, and returns the trimmed output.
// It fails the test if the command fails.
func (l *Lab) Shell(t testing.TB, domain, command string) string {
	t.Helper()
	l.AwaitAgent(t, domain)
	out, err := l.TryShell(domain, command)
	require.NoError(t, err)
	return out
}

// ShellSoon is Shell for a command that fails until the guest has noticed a change. It retries for as long as Soon does.
func (l *Lab) ShellSoon(t testing.TB, domain, command string) string {
	t.Helper()
	l.AwaitAgent(t, domain)
	return Soon(t, func() (string, error) {
		out, err := l.TryShell(domain, command)
		return out, l.FinalIfOff(domain, err)
	})
}

// TryShell is Shell for a guest that may be away, or a command that may fail.
func (l *Lab) TryShell(domain, command string) (string, error) {
	process, err := askAgent[struct{ PID int }](l, domain, "guest-exec", map[string]any{
		"path": "/bin/sh", "arg": []string{"-c", command}, "capture-output": true,
	})
	var status processStatus
	if err == nil {
		status, err = l.awaitExit(domain, process.PID)
	}
	if err == nil && (!status.Exited || status.Signal != 0 || status.ExitCode != 0) {
		err = fmt.Errorf("exited %t with status %d and signal %d: %s%s",
			status.Exited, status.ExitCode, status.Signal, status.Stdout, status.Stderr)
	}
	if err != nil {
		return "", fmt.Errorf("run %q in %s: %w", command, domain, err)
	}
	return strings.TrimSpace(string(status.Stdout)), nil
}

// awaitExit waits for a process in the guest to end. It allows a few failures, since the provider may be using the
// agent too.
func (l *Lab) awaitExit(domain string, pid int) (status processStatus, err error) {
	const forgiven = 10
	failures, deadline := 0, time.Now().Add(longWait)
	for !status.Exited && failures < forgiven && time.Now().Before(deadline) {
		time.Sleep(pollInterval / 2)
		if status, err = askAgent[processStatus](l, domain, "guest-exec-status", map[string]any{"pid": pid}); err != nil {
			failures++
		}
	}
	return status, err
}

type processStatus struct {
	Exited   bool   `json:"exited"`
	ExitCode int    `json:"exitcode"`
	Signal   int    `json:"signal"`
	Stdout   []byte `json:"out-data"`
	Stderr   []byte `json:"err-data"`
}

func askAgent[T any](l *Lab, domain, command string, arguments map[string]any) (T, error) {
	var reply struct {
		Return T `json:"return"`
	}
	request, err := json.Marshal(map[string]any{"execute": command, "arguments": arguments})
	if err != nil {
		return reply.Return, fmt.Errorf("encode %s: %w", command, err)
	}
	out, err := l.TryVirsh("qemu-agent-command", "--timeout", "60", domain, string(request))
	if err != nil {
		return reply.Return, err
	}
	if err := json.Unmarshal([]byte(out), &reply); err != nil {
		return reply.Return, fmt.Errorf("decode the reply to %s: %w", command, err)
	}
	return reply.Return, nil
}
