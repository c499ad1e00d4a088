package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// defineStoppedNetwork defines a network and leaves it stopped, as Debian's packages do with the default one.
func defineStoppedNetwork(t *testing.T, l *lab.Lab, name string) {
	t.Helper()
	subnet := l.Subnet(t)
	file := filepath.Join(t.TempDir(), "network.xml")
	require.NoError(t, os.WriteFile(file, []byte(`<network><name>`+name+`</name><forward mode='nat'/><bridge stp='off'/>
		<ip address='`+subnet.Host(1)+`' prefix='24'><dhcp><range start='`+subnet.Host(2)+`' end='`+subnet.Host(99)+`'/></dhcp></ip>
		</network>`), 0o600))
	l.Virsh(t, "net-define", file)
}

func TestTheREADMEProgramBootsOnAFreshHost(t *testing.T) {
	t.Parallel()
	l := lab.Start(t)
	_, public := newKey(t)
	s := newREADMEStack(t, l, l.GuestImage, public)
	s.ReserveGuests(1)
	defineStoppedNetwork(t, l, "default")
	l.Exec(t, "rm", "-rf", "/var/log/libvirt/qemu")

	created := s.Up()

	assert.Len(t, created.WarningsWith(`had no pool "default"`), 1, "the disk and the seed both need the pool")
	harness.AssertWarns(t, created, `started network "default"`, "virsh net-autostart default")
	assert.Equal(t, l.BootID(t, s.ID("web")), s.Page("web"))
	assert.Equal(t, "ssh cloud@"+s.Output("web", "ipAddress"), exportedSSH(s))
	assert.Empty(t, created.WarningsWith("console log"))
	l.Exec(t, "test", "-s", "/var/log/libvirt/qemu/"+s.Output("web", "name")+"-serial0.log")
	assert.Equal(t, "/var/lib/libvirt/images", l.Pool(t, "default").Target.Path)
	s.RequireNoDiff()

	s.Destroy()
	assert.Regexp(t, `(?s)State: +running.*Autostart: +yes`, l.Virsh(t, "pool-info", "default"))
	assert.Empty(t, l.Virsh(t, "vol-list", "default"))
	assert.Regexp(t, `(?s)Active: +yes.*Autostart: +no`, l.Virsh(t, "net-info", "default"))
}

func TestMissingPrerequisitesAreNamed(t *testing.T) {
	t.Parallel()
	l := lab.Start(t)
	s := harness.NewStackOn(t, l)
	nicsOn := func(networks ...string) props {
		var nics list
		for _, network := range networks {
			nics = append(nics, props{"network": network})
		}
		return props{"interfaces": nics}
	}

	l.Virsh(t, "pool-define-as images dir --target /var/lib/libvirt/images")
	s.Set("disk", "Volume", props{"size": "1MiB"})
	s.UpFails("or use one of: images")
	l.Virsh(t, "pool-undefine images; pool-define-as default dir --target "+lab.PoolPath())
	s.UpFails("virsh pool-start")
	assert.Empty(t, l.Virsh(t, "pool-list", "--name"), "a pool in a directory of its owner's choice was started")
	l.Virsh(t, "pool-undefine default; pool-define-as default dir --target /var/lib/libvirt/images")
	harness.AssertWarns(t, s.Up(), `started pool "default"`)

	s.Set("vm", "Domain", harness.IdleVM(nicsOn("default")))
	s.UpFails("virsh net-define /usr/share/libvirt/networks/default.xml")
	defineStoppedNetwork(t, l, "other")
	s.Patch("vm", nicsOn("other"))
	s.UpFails(`network "other" is not running`)
	assert.Empty(t, l.Virsh(t, "net-list", "--name"))
	l.Virsh(t, "net-start", "other")
	s.Up()

	defineStoppedNetwork(t, l, "default")
	s.Patch("vm", nicsOn("other", "default"))
	harness.AssertWarns(t, s.Up(), `started network "default"`)
	assert.Len(t, l.LiveDomain(t, s.ID("vm")).Devices.Interfaces, 2)

	l.Virsh(t, "net-destroy", "other")
	s.Patch("vm", props{"memory": "64MiB"})
	s.UpFails(`network "other" is not running`)
	assert.Equal(t, "running", s.Power("vm"), "the VM was stopped for a restart that could not end well")
}

func TestAVirtualMachineChecksItsNetworkBeforeItsUpload(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	mirror := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the image was fetched") }))
	defer mirror.Close()
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("vm", "VirtualMachine", props{"image": mirror.URL + "/disk.qcow2", "pool": "${pool.name}", "network": "absent"})
	s.UpFails(`network: there is no network "absent"`)
}

func TestConnectTimeoutCanBeSet(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	s.Set("pool", "Pool", props{})
	s.SetConfig("libvirt-native:uri", "qemu+tcp://"+silent.Addr().String()+"/system")

	s.SetConfig("libvirt-native:connectTimeout", "soon")
	s.PreviewFails("is not a positive duration")

	s.SetConfig("libvirt-native:connectTimeout", "200ms")
	s.UpFails("no answer within 200ms; check the daemon's load and its log, or raise the provider's connectTimeout")
}
