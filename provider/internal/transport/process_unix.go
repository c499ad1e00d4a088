//go:build unix

package transport

import (
	"os/exec"
	"syscall"
)

// detach gives a program its own session. It then has no terminal to prompt on, Ctrl-C does not cut the connection
// that the provider needs for cleaning up, and its helpers, such as the ssh to a jump host, can be ended with it.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	endWithParent(cmd.SysProcAttr)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
