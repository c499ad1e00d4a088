package transport

import (
	"os/exec"
	"syscall"
)

// detach keeps Ctrl-C from cutting the connection that the provider needs for cleaning up.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
