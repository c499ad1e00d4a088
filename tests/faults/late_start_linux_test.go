package faults

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// A busy daemon can carry out a start that Ctrl-C has cut off when the clean-up has already found the object stopped.
// The undefine that follows only makes it transient.

func TestAnObjectThatStartsJustBeforeItsUndefineIsStillDeleted(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.Set("net", "Network", props{"name": "net", "mode": "open", "addresses": list{s.Lab.Subnet(t).CIDR()}})
	s.Set("vm", "Domain", harness.IdleVM(props{"name": "vm"}))
	s.Up()

	starts := map[uint32]string{lab.ProcDomainUndefine: "start vm", lab.ProcNetworkUndefine: "net-start net"}
	var started atomic.Int32
	s.proxies[0].Intercept(func(call lab.Call) {
		if start, found := starts[call.Procedure]; found {
			_, err := s.Lab.TryVirsh(start)
			assert.NoError(t, err)
			started.Add(1)
		}
		call.Forward()
	})
	s.Destroy()
	require.EqualValues(t, len(starts), started.Load())
	harness.RequireEmptyHost(t, s.Lab)
}

func TestALeftoverVMThatIsTransientIsDefinedAgain(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.Set("vm", "Domain", harness.IdleVM(props{"name": "vm", "autostart": true}))
	killAtMetadataAfter(s.Stack, s.proxies[0], lab.ProcDomainCreate)
	started := s.Lab.LiveDomain(t, "vm")
	s.Lab.Virsh(t, "undefine", "vm")

	s.Up()
	assert.Equal(t, started.UUID, s.Lab.Virsh(t, "list", "--persistent", "--autostart", "--uuid"))
	assert.Equal(t, *started.ID, *s.Lab.LiveDomain(t, "vm").ID, "the same QEMU should still run")
	s.RequireNoDiff()
	s.Destroy()
	harness.RequireEmptyHost(t, s.Lab)
}
