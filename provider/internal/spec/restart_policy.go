package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// RestartPolicy says what to do with a change that a running VM can only take by restarting.
type RestartPolicy string

// The restart policies.
const (
	RestartIfNeeded RestartPolicy = "ifNeeded"
	RestartDefer    RestartPolicy = "defer"
	RestartNever    RestartPolicy = "never"
)

// Values lists the values that a RestartPolicy can have.
func (RestartPolicy) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "IfNeeded", Value: string(RestartIfNeeded), Description: "Shut the VM down cleanly and start it again."},
		{Name: "Defer", Value: string(RestartDefer), Description: "Save the change for the next boot, and list it in `pendingRestart`."},
		{Name: "Never", Value: string(RestartNever), Description: "Refuse the change: the preview fails."},
	}
}
