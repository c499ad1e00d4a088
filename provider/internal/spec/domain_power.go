package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// PowerState is the state of a domain, as libvirt reports it.
type PowerState string

// libvirt's domain states.
const (
	NoState      PowerState = "nostate"
	Running      PowerState = "running"
	Blocked      PowerState = "blocked"
	Paused       PowerState = "paused"
	ShuttingDown PowerState = "shutdown"
	ShutOff      PowerState = "shutoff"
	Crashed      PowerState = "crashed"
	Suspended    PowerState = "pmsuspended"
)

// Values lists the values that a PowerState can have.
func (PowerState) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "NoState", Value: string(NoState), Description: "libvirt does not know the state."},
		{Name: "Running", Value: string(Running), Description: "The guest runs."},
		{Name: "Blocked", Value: string(Blocked), Description: "The guest runs, and waits for a resource."},
		{Name: "Paused", Value: string(Paused), Description: "The host has paused the guest."},
		{Name: "Shutdown", Value: string(ShuttingDown), Description: "The guest is shutting down."},
		{Name: "Shutoff", Value: string(ShutOff), Description: "The guest is off."},
		{Name: "Crashed", Value: string(Crashed), Description: "The guest has crashed, and is kept for inspection."},
		{Name: "PmSuspended", Value: string(Suspended), Description: "The guest has suspended itself to memory."},
	}
}

// On reports whether there is a guest in memory that can go on running.
func (s PowerState) On() bool { return s != ShutOff && s != Crashed }

// Asleep reports whether the guest is in memory but executes nothing until it is woken.
func (s PowerState) Asleep() bool { return s == Paused || s == Suspended }
