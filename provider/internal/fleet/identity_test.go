package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichHypervisorMayBeTheOneThatWasSeen(t *testing.T) {
	system := Identity{Hostname: "kvm1", Daemon: "qemu:///system", UUID: "u1", Route: "r1", Address: "a1"}
	elsewhere := func(i *Identity) { i.Route, i.Address = "r2", "a2" }
	for name, c := range map[string]struct {
		edit      func(*Identity)
		session   bool
		movedFrom string
		admitted  bool
	}{
		"at another address":               {edit: elsewhere, admitted: true},
		"renamed":                          {edit: func(i *Identity) { i.Hostname = "kvm2" }, admitted: true},
		"a new UUID and a respelled URI":   {edit: func(i *Identity) { i.UUID, i.Route = "u2", "r2" }, admitted: true},
		"another machine at that address":  {edit: func(i *Identity) { i.Hostname, i.UUID = "kvm2", "u2" }},
		"a namesake elsewhere":             {edit: func(i *Identity) { elsewhere(i); i.UUID = "u2" }},
		"a clone elsewhere":                {edit: func(i *Identity) { elsewhere(i); i.Hostname = "kvm2" }},
		"its session daemon":               {edit: func(i *Identity) { i.Daemon = "qemu:///session" }},
		"a session at another address":     {edit: func(i *Identity) { elsewhere(i); i.UUID = "u2" }, session: true, admitted: true},
		"another machine's session":        {edit: func(i *Identity) { i.Hostname, i.UUID = "kvm2", "u2" }, session: true},
		"moved from its UUID":              {edit: func(i *Identity) { *i = Identity{} }, movedFrom: "u1", admitted: true},
		"moved from its name":              {edit: func(i *Identity) { *i = Identity{} }, movedFrom: "kvm1", admitted: true},
		"moved from some other hypervisor": {edit: func(i *Identity) { *i = Identity{} }, movedFrom: "u9"},
	} {
		was := system
		if c.session {
			was.Daemon = "qemu:///session"
		}
		here := was
		c.edit(&here)
		assert.Equal(t, c.admitted, (&Host{MovedFrom: c.movedFrom}).Admits(was, here), name)
	}
}

func TestAPackedIdentityIsReadBack(t *testing.T) {
	const stored = "qemu:///system 11111111-2222-4333-8444-555555555555 0123456789ab  config kvm 1"
	var read Identity
	read.Unpack(stored)
	assert.Equal(t, Identity{
		Hostname: "kvm 1", Daemon: "qemu:///system", UUID: "11111111-2222-4333-8444-555555555555", Route: "0123456789ab", FromConfig: true,
	}, read)
	assert.Equal(t, stored, read.Pack())

	odd := Identity{Daemon: "qemu:///embed?root=/a b%20c", Hostname: "kvm1"}
	read.Unpack(odd.Pack())
	assert.Equal(t, odd, read)
}
