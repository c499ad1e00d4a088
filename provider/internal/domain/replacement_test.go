package domain

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestWhichVMsMayBeReplaced(t *testing.T) {
	uefi := func(nvram spec.HostPath) spec.DomainArgs {
		return spec.DomainArgs{Firmware: &spec.DomainFirmware{Type: spec.UEFI, NVRAM: nvram}}
	}
	withTPM, running := spec.DomainArgs{TPM: &spec.DomainTPM{}}, spec.DomainArgs{Running: true}
	never := spec.DomainArgs{RestartPolicy: spec.RestartNever}
	allowedNever := spec.DomainArgs{RestartPolicy: spec.RestartNever, AllowReplace: new(true)}
	byDefault := fleet.Defaults{AllowReplace: true}
	for name, c := range map[string]struct {
		old, next      spec.DomainArgs
		defaults       fleet.Defaults
		input, refusal string
	}{
		"a BIOS":                      {old: running},
		"a TPM":                       {old: withTPM, refusal: "erases its TPM state"},
		"UEFI":                        {old: uefi(""), refusal: "erases its UEFI variables"},
		"ARM, whose default is UEFI":  {old: spec.DomainArgs{Arch: spec.AArch64}, refusal: "UEFI variables"},
		"an NVRAM of libvirt's":       {old: uefi("/var/lib/libvirt/qemu/nvram/a.fd"), refusal: "UEFI variables"},
		"an NVRAM that outlives it":   {old: uefi("/srv/a.fd")},
		"allowed by the domain":       {old: withTPM, next: spec.DomainArgs{AllowReplace: new(true)}},
		"allowed by the config":       {old: withTPM, defaults: byDefault},
		"forbidden over that":         {old: withTPM, next: spec.DomainArgs{AllowReplace: new(false)}, defaults: byDefault, refusal: "TPM"},
		"never to be restarted":       {old: running, next: never, refusal: `restartPolicy is "never"`},
		"that, but stopped":           {next: never},
		"that, but allowed":           {old: running, next: allowedNever},
		"a BIOS, for a volume":        {old: running, input: "disks"},
		"a TPM, for a volume":         {old: withTPM, input: "disks", refusal: "give the new volume another name"},
		"allowed, but for its policy": {old: running, next: allowedNever, input: "disks", refusal: `restartPolicy is "never"`},
	} {
		refusal := replacement{old: DomainState{DomainArgs: c.old}, input: cmp.Or(c.input, "name")}.refusal(c.defaults, c.next)
		assert.Contains(t, refusal, c.refusal, name)
		assert.Equal(t, c.refusal == "", refusal == "", "%s: %s", name, refusal)
	}
}
