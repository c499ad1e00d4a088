//go:build unix && !linux

package transport

import "syscall"

// endWithParent has no signal to ask for here. ssh ends when its input closes, or at its own timeouts.
func endWithParent(*syscall.SysProcAttr) {}
