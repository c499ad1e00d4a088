//go:build unix && !linux

package transport

import "syscall"

// endWithParent does nothing, since only Linux has a parent-death signal. ssh ends when its input closes, or at its own timeouts.
func endWithParent(*syscall.SysProcAttr) {}
