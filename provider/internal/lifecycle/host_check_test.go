package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
)

func TestAbsenceIsADeletionOnlyOnTheSameHypervisor(t *testing.T) {
	const unsure, refused = "counts as deleted", "another hypervisor (kvm"
	was := fleet.Identity{Hostname: "kvm1", Daemon: "qemu:///system", UUID: "u1", Route: "r1"}
	for name, c := range map[string]struct {
		edit           func(*fleet.Identity)
		warning, error string
	}{
		"the same":                    {edit: func(*fleet.Identity) {}},
		"another URI":                 {edit: func(i *fleet.Identity) { i.Route = "r2" }, warning: unsure},
		"renamed":                     {edit: func(i *fleet.Identity) { i.Hostname = "kvm2" }, warning: unsure},
		"a UUID made up at its start": {edit: func(i *fleet.Identity) { i.UUID = "u2" }, warning: unsure},
		"another machine at that URI": {edit: func(i *fleet.Identity) { i.Hostname, i.UUID = "kvm2", "u2" }, error: refused},
		"a namesake at another URI":   {edit: func(i *fleet.Identity) { i.UUID, i.Route = "u2", "r2" }, error: refused},
		"its session daemon":          {edit: func(i *fleet.Identity) { i.Daemon = "qemu:///session" }, error: refused},
	} {
		t.Run(name, func(t *testing.T) {
			here, stamp := was, Stamp{Host: &was}
			c.edit(&here)
			warning, err := stamp.judgeAbsence(here, "URI")
			assert.Contains(t, warning, c.warning)
			assert.Equal(t, c.warning == "", warning == "")
			assert.Equal(t, c.warning+c.error != "", stamp.differsFrom(here))
			if c.error == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.error)
			}
		})
	}
}

func TestAStateWithoutAStampIsOnAnyHypervisor(t *testing.T) {
	var stamp Stamp
	here := fleet.Identity{Hostname: "kvm1"}
	warning, err := stamp.judgeAbsence(here, "URI")
	require.NoError(t, err)
	assert.Empty(t, warning)
	assert.False(t, stamp.differsFrom(here))
}

func TestWhichChangeOfAddressIsAnEdit(t *testing.T) {
	fromConfig := fleet.Identity{Route: "r1", Address: "a1", FromConfig: true}
	fromEnvironment := fleet.Identity{Route: "r2", Address: "a2"}
	firstRelease := fleet.Identity{Route: "r3"}
	for name, c := range map[string]struct {
		was, now fleet.Identity
		want     addressChange
	}{
		"the same":                   {was: fromConfig, now: fromConfig, want: sameAddress},
		"respelled":                  {was: fromConfig, now: fleet.Identity{Route: "r4", Address: "a1"}, want: sameAddress},
		"a uri is set":               {was: fromEnvironment, now: fromConfig, want: editedAddress},
		"the uri is removed":         {was: fromConfig, now: fromEnvironment, want: editedAddress},
		"another user's environment": {was: fromEnvironment, now: fleet.Identity{Route: "r4", Address: "a4"}, want: otherAddress},
		"an old stamp of this URI":   {was: firstRelease, now: fleet.Identity{Route: "r3", Address: "a3"}, want: sameAddress},
		"an old stamp of another":    {was: firstRelease, now: fromConfig, want: otherAddress},
	} {
		assert.Equal(t, c.want, (&Stamp{Host: &c.was}).compareAddress(c.now), name)
	}
}
