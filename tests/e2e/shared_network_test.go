package e2e

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func vmWithInterface(running bool, nic props) props {
	return harness.IdleVM(props{"running": running, "interfaces": list{nic}})
}

func addReservationByHand(t *testing.T, l *lab.Lab, network, mac, ip string) (element string) {
	t.Helper()
	element = fmt.Sprintf("<host mac='%s' ip='%s'/>", mac, ip)
	l.Virsh(t, "net-update", network, "add", "ip-dhcp-host", element, "--live", "--config")
	return element
}

// upBeforeCall updates first. Just before its nth call of a procedure reaches libvirt it starts an update of second, as
// from another machine, and goes on when that has either ended or begun to wait for a lock.
func upBeforeCall(t *testing.T, first, second *harness.Stack, procedure uint32, nth int32, options ...optup.Option) {
	t.Helper()
	firstProxy, secondProxy := first.Lab.StartProxy(t), first.Lab.StartProxy(t)
	first.SetEnv("LIBVIRT_DEFAULT_URI", firstProxy.URI)
	second.SetEnv("LIBVIRT_DEFAULT_URI", secondProxy.URI)
	second.SetEnv("XDG_CACHE_HOME", t.TempDir())
	goOn, result := make(chan struct{}), make(chan *harness.Result, 1)
	release, looks := sync.OnceFunc(func() { close(goOn) }), new(atomic.Int32)
	secondProxy.Intercept(func(call lab.Call) {
		if call.Procedure == lab.ProcSecretLookupByUsage && looks.Add(1) == 3 {
			release()
		}
		call.Forward()
	})
	var interrupt sync.Once
	var calls atomic.Int32
	firstProxy.Intercept(func(call lab.Call) {
		if call.Procedure == procedure && calls.Add(1) == nth {
			interrupt.Do(func() {
				go func() {
					defer release()
					result <- second.Run(second.UpOperation(options...))
				}()
				<-goOn
			})
		}
		call.Forward()
	})
	first.Up()
	interrupt.Do(func() { t.Fatal("the update did not make that call") })
	other := <-result
	require.NoError(t, other.Err, other.Text)
	assert.Contains(t, strings.Join(other.Statuses, "\n"), "waiting for the lock of")
	first.SetEnv("LIBVIRT_DEFAULT_URI", first.Lab.URI)
	second.SetEnv("LIBVIRT_DEFAULT_URI", first.Lab.URI)
}

func TestTwoStacksEditOneObjectAtOnce(t *testing.T) {
	t.Parallel()
	owner, guest := harness.NewStack(t), harness.NewStack(t)
	subnet := owner.Lab.Subnet(t)
	owner.Set("net", "Network", props{"mode": "open", "addresses": list{subnet.CIDR()}})
	owner.Set("pool", "Pool", props{"path": lab.PoolPath()})
	owner.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	owner.Set("vm", "Domain", props{"running": false, "type": "qemu", "memory": "32MiB"})
	owner.Up()

	owner.Patch("net", props{"mtu": 1400})
	guest.Set("lease", "DhcpReservation", props{"network": owner.ID("net"), "mac": "52:54:00:aa:01:01", "ip": subnet.Host(10)})
	upBeforeCall(t, owner, guest, lab.ProcNetworkDefine, 1)
	harness.AssertNetworkXML(t, owner.Lab, owner.ID("net"), "<mtu size='1400'/>", "52:54:00:aa:01:01")

	owner.Patch("vm", props{"watchdog": props{}})
	guest.Set("disk", "VolumeAttachment", props{"domainId": owner.ID("vm"), "volumeId": owner.ID("data")})
	upBeforeCall(t, owner, guest, lab.ProcDomainDefine, 1)
	vm := owner.Lab.SavedDomain(t, owner.ID("vm"))
	assert.Contains(t, owner.Lab.Virsh(t, "dumpxml", owner.ID("vm")), "<watchdog model='i6300esb'")
	assert.Equal(t, map[string]string{"vda": owner.ID("data")}, harness.SourcesByTarget(vm))
	assert.NotRegexp(t, owner.ID("vm")+"|"+owner.ID("net"), owner.Lab.Virsh(t, "secret-list"), "a lock was left")
}

// libvirt gives an address another name only by removing all its names and adding them again.
func TestNamesThatAnotherEditHasTakenOutAreNotDrift(t *testing.T) {
	t.Parallel()
	owner, other := harness.NewStack(t), harness.NewStack(t)
	subnet := owner.Lab.Subnet(t)
	ip := subnet.Host(10)
	owner.Set("net", "Network", props{
		"mode": "open", "addresses": list{subnet.CIDR()}, "dns": props{"hosts": list{props{"ip": ip, "hostnames": list{"db"}}}},
	})
	owner.Set("record", "DnsRecord", props{"network": "${net.name}", "ip": ip, "hostnames": list{"alias"}})
	owner.Set("vm", "Domain", vmWithInterface(false, props{"network": "${net.name}", "addresses": list{ip}, "hostname": "web"}))
	owner.Up()

	for name, options := range map[string][]optup.Option{"update": nil, "refresh": {optup.Refresh()}} {
		owner.Patch("vm", props{"description": name})
		other.Set(name, "DnsRecord", props{"network": owner.ID("net"), "ip": ip, "hostnames": list{name}})
		upBeforeCall(t, other, owner, lab.ProcNetworkUpdate, 2, options...)
		harness.AssertNetworkXML(t, owner.Lab, owner.ID("net"), "name='web' ip='"+ip+"'", ">web<", ">db<", ">alias<", ">"+name+"<")
	}
	owner.RequireNoDiff()
}

func TestEntriesStayUntilTheirOwnersGo(t *testing.T) {
	t.Parallel()
	owner, other := harness.NewStack(t), harness.NewStack(t)
	l, subnet := owner.Lab, owner.Lab.Subnet(t)
	ip := subnet.Host
	at := func(network string, n int, more props) props {
		nic := props{"network": network, "addresses": list{ip(n)}}
		maps.Copy(nic, more)
		return vmWithInterface(false, nic)
	}
	owner.Set("net", "Network", props{
		"mode": "open", "addresses": list{subnet.CIDR()}, "dns": props{"hosts": list{props{"ip": ip(20), "hostnames": list{"db"}}}},
	})
	owner.Set("lease", "DhcpReservation", props{"network": "${net.name}", "mac": "52:54:00:aa:02:20", "ip": ip(20), "hostname": "theirs"})
	owner.Set("record", "DnsRecord", props{"network": "${net.name}", "ip": ip(40), "hostnames": list{"a"}})
	owner.Set("twin1", "Domain", at("${net.name}", 10, nil))
	owner.Set("twin2", "Domain", at("${net.name}", 10, nil))
	owner.UpFails("belongs to domain", optup.ContinueOnError())
	require.NotEqual(t, owner.Has("twin1"), owner.Has("twin2"), "one of them should have got the address")
	winner, loser := "twin1", "twin2"
	if owner.Has(loser) {
		winner, loser = loser, winner
	}
	owner.Remove(loser)
	net := owner.Output("net", "name")
	twins := fmt.Sprintf("<host mac='%s' ip='%s'/>", owner.Output(winner, "interfaceStatus[0].mac"), ip(10))
	byHand := addReservationByHand(t, l, net, "52:54:00:aa:02:30", ip(30))
	everyones := []string{twins, byHand, "<host mac='52:54:00:aa:02:20' name='theirs'", ">db<"}

	other.Set("twin", "Domain", at(net, 10, nil))
	other.Set("leased", "Domain", at(net, 20, props{"mac": "52:54:00:aa:02:20", "hostname": "db"}))
	other.Set("manual", "Domain", at(net, 30, props{"mac": "52:54:00:aa:02:30", "hostname": "own"}))
	other.Set("lost", "Domain", at(net, 50, nil))
	failed := other.UpFails(fmt.Sprintf("belongs to domain %q", owner.Output(winner, "name")), optup.ContinueOnError())
	harness.AssertWarns(t, failed, "already has the reservation of "+ip(20), "already has the reservation of "+ip(30))
	harness.AssertNetworkXML(t, l, net, append(everyones, ">own<")...)
	other.Remove("twin")

	// The reservation of a domain that was deleted by hand is free for the one that takes its place.
	l.Virsh(t, "undefine", other.ID("lost"))
	assert.Equal(t, map[string]string{"lost": "delete"}, other.Refresh().Changes())
	assert.Empty(t, other.Up().Warnings)
	other.Destroy()
	harness.AssertNetworkXML(t, l, net, append(everyones, "!>own<", "!"+ip(50))...)

	// The engine is killed before it records an update, and the program changes again.
	unrecorded, err := owner.Engine.Export(t.Context())
	require.NoError(t, err)
	owner.Patch("record", props{"hostnames": list{"a", "b", "c"}})
	owner.Up()
	require.NoError(t, owner.Engine.Import(t.Context(), unrecorded))
	owner.Patch("record", props{"hostnames": list{"a", "b"}})
	// Meanwhile the reservation is removed by hand, and another stack makes it again.
	l.Virsh(t, "net-update", net, "delete", "ip-dhcp-host", "<host ip='"+ip(20)+"'/>", "--live", "--config")
	other.Remove("leased", "manual", "lost")
	other.Set("lease", "DhcpReservation", props{"network": net, "mac": "52:54:00:aa:02:20", "ip": ip(20)})
	other.Up()
	owner.Remove("lease", winner)
	owner.Up()
	harness.AssertNetworkXML(t, l, net, ">b<", "!>c<", "52:54:00:aa:02:20", "!"+twins)
}

func TestWhatOthersUseIsNotDeleted(t *testing.T) {
	t.Parallel()
	owner, other := harness.NewStack(t), harness.NewStack(t)
	l, vm, pool := owner.Lab, lab.UniqueName("locked"), lab.UniqueName("iscsi")
	for _, name := range []string{"named", "bridged", "spare"} {
		owner.Set(name, "Network", props{"mode": "isolated"})
	}
	for name, usage := range map[string]string{"disk": "volume", "tpm": "vtpm", "chap": "iscsi"} {
		owner.Set(name, "Secret", props{"usage": usage, "name": lab.UniqueName(name), "value": "passphrase"})
	}
	owner.Up()
	other.Set("a", "Domain", vmWithInterface(true, props{"network": owner.ID("named")}))
	other.Set("b", "Domain", vmWithInterface(true, props{"bridge": owner.Output("bridged", "bridgeName")}))
	other.Set("c", "Domain", vmWithInterface(false, props{"network": owner.ID("spare")}))
	other.Up()
	l.Virsh(t, "define", harness.XMLFile(t, fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory>32768</memory><os><type>hvm</type></os>
		<devices><disk><source file='/srv/locked'/><target dev='vda'/>
			<encryption format='luks'><secret type='passphrase' uuid='%s'/></encryption></disk>
		<tpm><backend type='emulator' version='2.0'><encryption secret='%s'/></backend></tpm></devices></domain>`,
		vm, owner.ID("disk"), owner.ID("tpm"))))
	t.Cleanup(func() { l.Virsh(t, "undefine", vm) })
	l.Virsh(t, "pool-define-as", pool, "iscsi", "--source-host", "127.0.0.1", "--source-dev", "iqn.2020-01.test:a",
		"--target", "/dev/disk/by-path", "--auth-type", "chap", "--auth-username", "u", "--secret-usage", owner.Output("chap", "name"))
	t.Cleanup(func() { l.Virsh(t, "pool-undefine", pool) })

	owner.Patch("chap", props{"private": false})
	harness.AssertWarns(t, owner.Up(), "is replaced while pool")
	failed := owner.Run(owner.DestroyOperation(optdestroy.ContinueOnError()))
	harness.AssertErrors(t, failed, "the running domain "+strconv.Quote(other.Output("a", "name")),
		"the running domain "+strconv.Quote(other.Output("b", "name")), vm+`" (disk vda)`, vm+`" (tpm)`, "pool "+strconv.Quote(pool))
	harness.AssertWarns(t, failed, "is named by domain "+strconv.Quote(other.Output("c", "name")))
	assert.False(t, owner.Has("spare"))
	for _, name := range []string{"named", "bridged"} {
		assert.NotEmpty(t, l.Exec(t, "ip", "link", "show", "master", owner.Output(name, "bridgeName")), "the guest was cut off")
	}
	for _, name := range []string{"disk", "tpm", "chap"} {
		assert.Equal(t, "passphrase", harness.SecretValue(owner, *owner.Resource(name)))
	}
}
