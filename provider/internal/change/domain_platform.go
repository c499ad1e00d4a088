package change

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// continuePlatform fills in what next omits inside its firmware and its TPM.
func continuePlatform(old, next spec.DomainArgs) spec.DomainArgs {
	if next.Firmware != nil {
		next.Firmware = new(next.Firmware.Continuing(old.EffectiveFirmware()))
	}
	if next.TPM != nil && old.TPM != nil {
		next.TPM = new(next.TPM.Continuing(*old.TPM))
	}
	return next
}

// withoutSpelledOutBootOrder drops a change between the default order and a list that says the same.
func withoutSpelledOutBootOrder(plan Plan, old, next spec.DomainArgs, unknown field.Paths) Plan {
	if !unknown.Touches("bootOrder") && slices.Equal(old.EffectiveBootOrder(), next.EffectiveBootOrder()) {
		return plan.Without("bootOrder")
	}
	return plan
}
