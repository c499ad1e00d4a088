package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const (
	balancerConfig = "/etc/pulumi-lb/haproxy.cfg"
	oddName        = `a b"#$(reboot)'\ 名`
)

// balancerSite is the small guests web1 and web2 behind a balancer on the guest "front". Each serves its boot id.
type balancerSite struct {
	*harness.Stack
	pages map[string]string // by guest
}

func TestLoadBalancer(t *testing.T) {
	t.Parallel()
	site := startBalancerSite(t)
	harness.RunStages(t, site.Stack, site, []harness.Stage[balancerSite]{
		{Name: "reaches both guests", Run: balancerSite.reachesBoth},
		{Name: "loses no request to edits", Run: balancerSite.losesNoRequest},
		{Name: "drains a member", Run: balancerSite.drains},
		{Name: "changes in place, and replaces a pool under a fixed name", Run: balancerSite.changes},
		{Name: "takes twenty members at once", Run: balancerSite.takesTwenty},
		{Name: "explains mistakes", Run: balancerSite.explainsMistakes},
		{Name: "mends drift", Run: balancerSite.mendsDrift},
		{Name: "imports", Run: balancerSite.imports},
		{Name: "takes a stopped member out", Run: balancerSite.takesOutTheStopped},
		{Name: "renames its parts, and moves to another guest", Run: balancerSite.moves},
		{Name: "leaves nothing in the guest", Run: balancerSite.leavesNothing},
	})
}

func startBalancerSite(t *testing.T) balancerSite {
	t.Helper()
	s := balancerSite{Stack: harness.NewStack(t), pages: map[string]string{}}
	s.DetectRaces()
	s.ReserveGuests(3)
	s.DeclareSite()
	for _, guest := range []string{"front", "web1", "web2"} {
		s.DeclareGuest(guest, props{"waitFor": props{"agent": true}})
	}
	s.Set("lb", "lb:LoadBalancer", props{"domainId": "${front.id}"})
	s.Set("http", "lb:Pool", props{"loadBalancerId": "${lb.id}", "protocol": "http", "name": oddName})
	s.Set("listener", "lb:Listener", props{"loadBalancerId": "${lb.id}", "protocol": "http", "port": 8080, "defaultPoolId": "${http.id}"})
	s.Set("monitor", "lb:Monitor", props{"poolId": "${http.id}", "type": "http", "interval": "3s", "timeout": "30s"})
	for _, web := range []string{"web1", "web2"} {
		s.Set(web+"-member", "lb:Member", props{
			"poolId": "${http.id}", "address": "${" + web + ".ipAddress}", "port": 80, "waitForHealthy": true,
		})
	}
	s.Up()
	for _, guest := range []string{"front", "web1", "web2"} {
		s.pages[s.Page(guest)] = guest
	}
	return s
}

func (s balancerSite) url(port int) string {
	return fmt.Sprintf("http://%s:%d/", s.Output("lb", "address"), port)
}

// answers counts which guests answer so many requests.
func (s balancerSite) answers(port, requests int) map[string]int {
	s.T.Helper()
	curl := append([]string{"curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--header", "Connection: close"},
		slices.Repeat([]string{s.url(port)}, requests)...)
	return s.tally(s.Lab.Exec(s.T, curl...))
}

func (s balancerSite) tally(pages string) map[string]int {
	counts := map[string]int{}
	for page := range strings.Lines(pages) {
		if guest, known := s.pages[strings.TrimSpace(page)]; known {
			page = guest
		}
		counts[page]++
	}
	return counts
}

func (s balancerSite) inFront(command string) string { return s.Lab.Shell(s.T, s.ID("front"), command) }

func (s balancerSite) reachesBoth(t *testing.T) {
	assert.Equal(t, map[string]int{"web1": 3, "web2": 3}, s.answers(8080, 6))
	assert.Equal(t, "UP", s.Output("web1-member", "health"))
	assert.Equal(t, "ACTIVE", s.Output("lb", "status"))
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

// inBackground runs a shell script in the lab, with a file that appears when finish is called as $1 and the URL as $2.
func (s balancerSite) inBackground(script, url string) (finish func() string) {
	stop, output := filepath.Join(s.T.TempDir(), "stop"), make(chan string, 1)
	go func() {
		out, err := s.Lab.TryExec("bash", "-c", script, "bash", stop, url)
		if err != nil {
			out += "\n" + err.Error()
		}
		output <- out
	}()
	return func() string {
		require.NoError(s.T, os.WriteFile(stop, nil, 0o600))
		return <-output
	}
}

func (s balancerSite) losesNoRequest(t *testing.T) {
	// Each curl keeps its connection for five requests, so reloads meet both new and idle connections.
	finish := s.inBackground(`for _ in $(seq 20000); do [ -e "$1" ] && break; curl -sSf --noproxy '*' "$2"{,,,,} 2>&1; sleep 0.05; done`,
		s.url(8080))
	s.Set("extra", "lb:Member", props{"poolId": "${http.id}", "address": "127.0.0.1", "port": 80, "waitForHealthy": true})
	added := s.Up()
	s.Patch("web1-member", props{"weight": 3})
	assert.Equal(t, map[string]string{"web1-member": "update"}, s.Up().Changes())
	s.Remove("extra")
	removed := s.Up()

	counts := s.tally(finish())
	t.Logf("answers: %v", counts)
	assert.ElementsMatch(t, []string{"front", "web1", "web2"}, slices.Collect(maps.Keys(counts)), "anything else is a failed request")
	assert.Equal(t, map[string]int{"web1": 6, "web2": 2}, s.answers(8080, 8))
	assert.Contains(t, strings.Join(added.Statuses, "\n"), "PENDING_CREATE")
	assert.Contains(t, strings.Join(removed.Statuses, "\n"), "PENDING_DELETE")
}

func (s balancerSite) drains(t *testing.T) {
	s.Set("raw", "lb:Pool", props{"loadBalancerId": "${lb.id}", "protocol": "tcp", "name": "raw"})
	s.Set("raw-listener", "lb:Listener", props{"loadBalancerId": "${lb.id}", "protocol": "tcp", "port": 9000, "defaultPoolId": "${raw.id}"})
	s.Set("leaving", "lb:Member", props{"poolId": "${raw.id}", "address": "${web1.ipAddress}", "port": 81, "drainTimeout": "8s"})
	s.Lab.Shell(t, s.ID("web1"), "nc -ll -p 81 -e cat </dev/null >/dev/null 2>&1 &")
	s.Lab.ShellSoon(t, s.ID("web1"), "netstat -ltn | grep ':81 '")
	s.Up()
	assert.Equal(t, "NO_MONITOR", s.Output("leaving", "health"))

	finish := s.inBackground(`exec 3<>"/dev/tcp/$2/9000"; until [ -e "$1" ]; do sleep 0.1; done; echo still open >&3; head -1 <&3`,
		s.Output("lb", "address"))
	s.GuestSays(t, "web1", "netstat -tn | grep -c ':81 .*ESTABLISHED' || true", "1")
	s.Remove("leaving")
	harness.AssertWarns(t, s.Up(), "to drain")
	assert.Equal(t, "still open", finish())
}

func (s balancerSite) changes(t *testing.T) {
	s.Patch("http", props{"algorithm": "sourceHash"})
	s.Patch("listener", props{"port": 8081})
	s.Patch("monitor", props{"path": "/index.html?a=$b", "interval": "3100ms", "timeout": "31s", "retries": 2})
	s.Patch("raw", props{"protocol": "http", "algorithm": "leastConnections"})
	s.Patch("raw-listener", props{"protocol": "http"})
	s.Set("raw-monitor", "lb:Monitor", props{"poolId": "${raw.id}", "type": "tcp", "interval": "3s", "timeout": "30s"})
	s.Set("arrived", "lb:Member", props{"poolId": "${raw.id}", "address": "${web2.ipAddress}", "port": 80, "waitForHealthy": true})
	assert.Equal(t, map[string]string{
		"http": "update", "listener": "update", "monitor": "update", "raw": "replace", "raw-listener": "replace",
		"raw-monitor": "create", "arrived": "create",
	}, s.Up().Changes())
	assert.Len(t, s.answers(8081, 8), 1)
	assert.Equal(t, map[string]int{"web2": 1}, s.answers(9000, 1))
	config := s.inFront("cat " + balancerConfig)
	for _, line := range []string{"GET '/index.html?a=$b'", "inter 3100ms fall 2", "timeout check 31000ms", "balance leastconn"} {
		assert.Contains(t, config, line)
	}

	s.Patch("http", props{"algorithm": nil})
	s.Patch("listener", props{"port": 8080})
	s.Patch("arrived", props{"address": "${web1.ipAddress}"})
	s.Patch("raw-monitor", props{"type": "http"})
	assert.Equal(t, map[string]string{"http": "update", "listener": "update", "arrived": "replace", "raw-monitor": "update"}, s.Up().Changes())
	assert.Equal(t, map[string]int{"web1": 1}, s.answers(9000, 1))
}

func (s balancerSite) takesTwenty(t *testing.T) {
	s.Remove("raw-monitor")
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprint("many", i))
		s.Set(names[i], "lb:Member", props{"poolId": "${raw.id}", "address": "127.0.0.1", "port": 7000 + i})
	}
	s.Up(optup.Parallel(32))
	// Just after a reload, the old process may still answer.
	s.GuestSays(t, "front", "echo show stat | nc 127.0.0.1 61936 | grep -c ,raw:many", "20")
	s.Remove(append(names, "raw", "raw-listener", "arrived")...)
	s.Up(optup.Parallel(32))
}

func (s balancerSite) explainsMistakes(t *testing.T) {
	before := s.inFront("cat /run/pulumi-lb/pid " + balancerConfig)
	listener := func(protocol string, port int) props {
		return props{"loadBalancerId": "${lb.id}", "defaultPoolId": "${http.id}", "protocol": protocol, "port": port}
	}
	s.Lab.Shell(t, s.ID("web2"), "rm /usr/sbin/haproxy")
	s.Set("blank", "Domain", props{"type": "qemu", "memory": "32MiB", "shutdownTimeout": "100ms"})
	s.Set("twice", "lb:Listener", listener("http", 8080))
	s.Set("mismatch", "lb:Listener", listener("tcp", 8082))
	s.Set("occupied", "lb:Listener", listener("http", 80))
	s.Set("second", "lb:Monitor", props{"poolId": "${http.id}", "type": "tcp"})
	s.Set("again", "lb:LoadBalancer", props{"domainId": "${front.id}"})
	s.Set("bare", "lb:LoadBalancer", props{"domainId": "${web2.id}"})
	s.Set("silent", "lb:LoadBalancer", props{"domainId": "${blank.id}"}, harness.WithTimeout("8s"))
	harness.AssertErrors(t, s.UpFails("port: 8080 is already used by listener", optup.ContinueOnError()),
		"protocol: the listener is tcp", "another program in the guest listens on 80",
		"already has the monitor", "pulumi import libvirt-native:lb:LoadBalancer", "the guest has no haproxy", "runs the QEMU guest agent")
	s.Remove("twice", "mismatch", "occupied", "second", "again", "bare", "silent", "blank")

	s.Patch("monitor", props{"path": "/\n  server evil 127.0.0.1:1"})
	s.PreviewFails("is not the path of a URL")
	s.Patch("monitor", props{"path": "/refused"})
	s.inFront(`mkdir -p /usr/local/sbin; cd /usr/local/sbin; mv /usr/sbin/haproxy real
		printf '#!/bin/sh\necho no such keyword >&2; exit 1\n' >haproxy; chmod +x haproxy`)
	s.UpFails("ERROR: HAProxy refuses the configuration: no such keyword")
	s.inFront("cd /usr/local/sbin; rm haproxy; mv real /usr/sbin/haproxy")
	assert.Equal(t, before, s.inFront("cat /run/pulumi-lb/pid "+balancerConfig))
	s.Patch("monitor", props{"path": nil})
	s.Up()
}

func (s balancerSite) mendsDrift(t *testing.T) {
	for fault, damage := range map[string]string{
		"was changed": "echo '# edited' >>" + balancerConfig,
		"is gone":     "kill $(pidof haproxy); rm -r /etc/pulumi-lb /run/pulumi-lb",
	} {
		s.inFront(damage)
		harness.AssertWarns(t, s.Refresh(), fault)
		assert.Equal(t, map[string]string{"lb": "update"}, s.Up().Changes())
		assert.Len(t, s.answers(8080, 4), 2)
		assert.NotContains(t, s.inFront("cat "+balancerConfig), "edited")
	}
}

func (s balancerSite) imports(t *testing.T) {
	other := harness.NewStack(t)
	for name, kind := range map[string]string{
		"lb": "LoadBalancer", "http": "Pool", "listener": "Listener", "monitor": "Monitor", "web1-member": "Member",
	} {
		other.Set(name, "lb:"+kind, s.Inputs(name), harness.WithImport(s.ID(name)), harness.RetainOnDelete())
	}
	assert.Equal(t, slices.Repeat([]string{"import"}, 5), slices.Collect(maps.Values(other.Up().Changes())))
	other.RequireNoDiff()
	assert.Equal(t, s.Output("lb", "address"), other.Output("lb", "address"))
}

func (s balancerSite) moves(t *testing.T) {
	for _, name := range []string{"lb", "http", "listener", "monitor"} {
		s.Patch(name, props{"name": "renamed"})
	}
	s.Patch("web1-member", props{"name": "renamed", "port": 81, "waitForHealthy": nil, "weight": 0})
	s.Patch("monitor", props{"type": "tcp"})
	s.Patch("lb", props{"domainId": "${web1.id}"})
	assert.Equal(t, slices.Repeat([]string{"replace"}, 6), slices.Collect(maps.Values(s.Up().Changes())))
	assert.Equal(t, map[string]int{"web2": 2}, s.answers(8080, 2))
	assert.Contains(t, s.Lab.Shell(t, s.ID("web1"), "cat "+balancerConfig), "renamed:renamed "+s.Output("web1", "ipAddress")+":81 ")
	assert.Contains(t, s.Lab.Virsh(t, "dumpxml", s.ID("web1")), `label="renamed"`)
	s.assertNoBalancerOn(t, "front")
}

func (s balancerSite) assertNoBalancerOn(t *testing.T, guest string) {
	s.GuestSays(t, guest, "pidof haproxy; ls -d /etc/pulumi-lb /run/pulumi-lb 2>/dev/null | wc -l", "0")
	assert.NotContains(t, s.Lab.Virsh(t, "dumpxml", "--inactive", s.ID(guest)), "balancer")
}

func (s balancerSite) takesOutTheStopped(t *testing.T) {
	s.Lab.Virsh(t, "destroy", s.ID("web2"))
	s.GuestSays(t, "front", "echo show stat | nc 127.0.0.1 61936 | grep -c 'web2-member.*,DOWN,' || true", "1")
	s.Patch("web1-member", props{"weight": 1})
	s.Up() // A reload must not bring it back.
	assert.Equal(t, "1", s.inFront("echo show stat | nc 127.0.0.1 61936 | grep -c 'web2-member.*,DOWN,' || true"))
	assert.Equal(t, map[string]int{"web1": 4}, s.answers(8080, 4))
	s.Refresh()
	assert.Equal(t, "DOWN", s.Output("web2-member", "health"))
	assert.Equal(t, "UP", s.Output("web1-member", "health"))
	s.Up() // starts it
	s.pages[s.Page("web2")] = "web2"
}

func (s balancerSite) leavesNothing(t *testing.T) {
	s.Remove("lb", "http", "listener", "monitor", "web1-member", "web2-member")
	s.Up()
	s.assertNoBalancerOn(t, "web1")
}

func TestLoadBalancerExampleOnDebian(t *testing.T) {
	t.Parallel()
	s := harness.NewExampleStack(t, lab.Require(t), "load-balancer")
	s.SetConfig("image", s.Lab.DebianImage)
	s.SetConfig("webImage", s.Lab.GuestImage)
	assert.Equal(t, "create", s.Preview().Ops["member2"])
	if os.Getenv("LIBVIRT_SLOW") == "" {
		t.Skip("only previewed: running it boots Debian twice, which `make test-slow` does")
	}
	s.ReserveGuests(4)
	s.Up()
	url, front := s.Output(s.Project+"-"+harness.StackName, "url"), s.ID("front")
	reachesBoth := func() {
		assert.ElementsMatch(t, []string{s.Page("web1"), s.Page("web2")}, []string{s.Lab.Get(t, url), s.Lab.Get(t, url)})
	}
	reachesBoth()
	assert.Empty(t, s.Lab.Shell(t, front, "dpkg --verify haproxy | grep /etc/ || true"), "the distribution's files are left alone")

	boot := s.Lab.BootID(t, front)
	s.Lab.Virsh(t, "reboot", front)
	lab.Eventually(t, func() (string, error) {
		if now, err := s.Lab.TryShell(front, "cat /proc/sys/kernel/random/boot_id"); err != nil || now == boot {
			return "", s.Lab.FinalIfOff(front, errors.Join(errors.New("the guest has not rebooted"), err))
		}
		return s.Lab.TryGet(url)
	})
	reachesBoth()
	assert.Empty(t, s.Refresh().Warnings)
	s.RequireNoDiff()
}
