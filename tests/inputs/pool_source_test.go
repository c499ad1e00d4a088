package inputs

import (
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// These two tests are short, and do not run in parallel so as to add nothing to the load of the other two.

func TestEveryInputTakesEffectOnLoopDevices(t *testing.T) {
	skipUnlessChosen(t, loopDevices)
	l := lab.Require(t)
	var pairs []string
	for _, placeholder := range []string{"{loop1}", "{loop2}", "{loop3}"} {
		device := harness.LoopDevice(t, l)
		l.Exec(t, "mkfs.ext4", "-q", device)
		pairs = append(pairs, placeholder, device)
	}
	s := harness.NewStack(t)
	walk(t, s, prepareCases(s, loopDevices, pairs...))
}

// The lab has no NFS server, iSCSI target or LVM, so these cases go as far as libvirt's definition of the pool.
func TestEveryInputTakesEffectOnAbsentStorage(t *testing.T) {
	skipUnlessChosen(t, absentStorage)
	s := harness.NewStack(t)
	proxy := s.Lab.StartProxy(t)
	s.SetEnv("LIBVIRT_DEFAULT_URI", proxy.URI)
	cases, prefix := prepareCases(s, absentStorage), lab.UniqueName("absent")+"-"
	for _, c := range cases {
		c.declare(s, props{"name": prefix + c.name}, c.before)
	}
	before := definitionsAtStart(s, proxy, prefix)
	for _, c := range cases {
		c.declare(s, props{"name": prefix + c.name}, c.before, c.after)
	}
	after := definitionsAtStart(s, proxy, prefix)

	for _, c := range cases {
		t.Run(c.kind+"."+c.path, func(t *testing.T) {
			require.Contains(t, before, prefix+c.name)
			assert.NotContains(t, before[prefix+c.name], c.text)
			assert.Contains(t, after[prefix+c.name], c.text)
		})
	}
}

// definitionsAtStart runs an update, and returns by name what libvirt holds of each pool when the provider asks to start
// it. It undefines the pool at that moment, so that libvirt never looks for the storage, and the creation fails.
func definitionsAtStart(s *harness.Stack, proxy *lab.Proxy, prefix string) map[string]string {
	var mutex sync.Mutex
	definitions := map[string]string{}
	proxy.Intercept(func(call lab.Call) {
		defer call.Forward()
		if call.Procedure != lab.ProcStoragePoolCreate {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		// The provider starts a netfs pool as a directory first, to make its mount point.
		names, err := s.Lab.TryVirsh("pool-list", "--inactive", "--name", "--type", "netfs,logical,iscsi")
		assert.NoError(s.T, err)
		for name := range strings.FieldsSeq(names) {
			if strings.HasPrefix(name, prefix) {
				definitions[name], err = s.Lab.TryVirsh("pool-dumpxml " + name + "; pool-undefine " + name)
				assert.NoError(s.T, err)
			}
		}
	})
	s.UpFails("Storage pool not found", optup.ContinueOnError(), optup.Parallel(1))
	mutex.Lock()
	defer mutex.Unlock()
	return definitions
}
