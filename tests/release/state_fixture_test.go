package release

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const (
	stateFixture = "../testdata/state.json"
	// fixtureImage stands for the small guest's image, whose path is the checkout's.
	fixtureImage = "/srv/images/guest.qcow2"
	fixtureKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA admin"
)

// declareEveryResource is the program of the state fixture. Only "front" boots.
func declareEveryResource(s *harness.Stack, image, uri string) {
	s.Set("fleet", "Provider", props{"hosts": props{"kvm1": props{"uri": uri}}})
	s.Set("placement", "Placement", props{"memory": "256MiB", "spreadGroup": "web"}, harness.WithProvider("fleet"))
	s.Set("pool", "Pool", props{"path": "/var/lib/libvirt/images/fixture"})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "source": image})
	s.Set("root", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}", "size": "2G"})
	s.Set("data", "Volume", props{"pool": "${pool.id}", "name": "data.qcow2", "size": "16MiB"})
	s.Set("seed", "CloudInitDisk", props{
		"pool": "${pool.name}", "hostname": "db", "userData": harness.Secret("#cloud-config\npassword: example\n"),
	})
	s.Set("ignition", "IgnitionDisk", props{"pool": "${pool.name}", "content": `{"ignition": {"version": "3.4.0"}}`})
	s.Set("key", "Secret", props{"usage": "ceph", "value": harness.Secret("example-key"), "description": "A key"})
	s.Set("net", "Network", props{
		"addresses": list{"10.17.9.0/24"}, "domain": "fixture.internal",
		"dhcp": props{"ranges": list{props{"start": "10.17.9.100", "end": "10.17.9.199"}}},
		"dns":  props{"hosts": list{props{"ip": "10.17.9.1", "hostnames": list{"gateway"}}}},
	})
	s.Set("reservation", "DhcpReservation", props{"network": "${net.name}", "ip": "10.17.9.20", "mac": "52:54:00:AA:BB:CC"})
	s.Set("record", "DnsRecord", props{"network": "${net.id}", "ip": "10.17.9.21", "hostnames": list{"registry"}})
	s.Set("filter", "NetworkFilter", props{
		"rules": list{props{"action": "drop", "direction": "in", "protocol": "tcp", "destinationPort": "23"}},
	})
	s.Set("db", "Domain", props{
		"type": "qemu", "running": false, "vcpus": 2, "memory": "512M", "maxMemory": "1GiB", "tags": props{"role": "db"},
		"cpu":   props{"sockets": 1, "cores": 2, "threads": 1},
		"disks": list{props{"volumeId": "${root.id}", "limits": props{"iops": 500}}}, "cloudInit": "${seed.id}",
		"interfaces": list{props{
			"network": "${net.name}", "addresses": list{"10.17.9.10"}, "hostname": "db", "filter": props{"name": "${filter.name}"},
		}},
		"graphics": props{"type": "vnc", "password": harness.Secret("example")}, "extraXml": "<on_crash>restart</on_crash>",
	})
	s.Set("coreos", "Domain", props{"type": "qemu", "running": false, "ignition": "${ignition.id}"})
	s.Set("attachment", "VolumeAttachment", props{"domainId": "${coreos.id}", "volumeId": "${data.id}", "serial": "data"})
	s.Set("snapshot", "Snapshot", props{"domainId": "${db.id}", "description": "At first"})
	s.Set("backup", "Backup", props{"domainId": "${db.id}", "pool": "${pool.name}", "triggers": list{1}})

	s.Set("front", "VirtualMachine", props{
		"baseVolumeId": "${base.id}", "pool": "${pool.name}", "network": "${net.name}", "memory": "256MiB", "waitFor": props{"agent": true},
	})
	s.Set("motd", "guest:File", props{"domainId": "${front.domainId}", "path": "/etc/motd", "content": "Hello", "mode": "0644"})
	s.Set("command", "guest:Command", props{"domainId": "${front.domainId}", "create": "echo made", "triggers": list{1, "a"}})
	s.Set("keys", "guest:AuthorizedKeys", props{"domainId": "${front.domainId}", "user": "root", "keys": list{fixtureKey}})
	s.Set("root-fs", "guest:FileSystem", props{"domainId": "${front.domainId}", "sizeBytes": 1024})
	s.Set("lb", "lb:LoadBalancer", props{"domainId": "${front.domainId}"})
	s.Set("servers", "lb:Pool", props{"loadBalancerId": "${lb.id}", "protocol": "http"})
	s.Set("listener", "lb:Listener", props{"loadBalancerId": "${lb.id}", "protocol": "http", "port": 8080, "defaultPoolId": "${servers.id}"})
	s.Set("member", "lb:Member", props{"poolId": "${servers.id}", "address": "${front.ipAddress}", "port": 80, "weight": 2})
	s.Set("monitor", "lb:Monitor", props{"poolId": "${servers.id}", "type": "http", "interval": "3s"})
}

func readJSON[T any](t *testing.T, path string) (decoded T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(lab.Read(t, path)), &decoded))
	return decoded
}

func TestStateFixtureHasEveryResource(t *testing.T) {
	t.Parallel()
	stored := map[string]bool{}
	for _, state := range readJSON[struct{ Deployment apitype.DeploymentV3 }](t, stateFixture).Deployment.Resources {
		stored[string(state.Type)] = true
	}
	schema := readJSON[struct{ Resources map[string]any }](t, "../../schema.json")
	require.NotEmpty(t, schema.Resources)
	for token := range schema.Resources {
		assert.True(t, stored[token], "add %s to declareEveryResource, and run `make state-fixture`", token)
	}
}

// newStackFrom returns a stack with a stored state, and no daemon.
func newStackFrom(t *testing.T, file string) *harness.Stack {
	t.Helper()
	s := harness.NewStack(t)
	s.SetEnv("LIBVIRT_DEFAULT_URI", "qemu+unix:///system?socket="+filepath.Join(s.Dir, "no-daemon"))
	t.Cleanup(s.ForgetAll) // The objects do not exist, so there is nothing to destroy.
	require.NoError(t, s.Engine.Import(t.Context(), readJSON[apitype.UntypedDeployment](t, file)))
	return s
}

func TestStateFixtureHasNoDiff(t *testing.T) {
	t.Parallel()
	s := newStackFrom(t, stateFixture)
	require.True(t, s.IsSecret("key", "value"))
	declareEveryResource(s, fixtureImage, fixtureURI)
	s.RequireNoDiff()

	s.Patch("db", props{"tags": props{"role": "cache"}})
	assert.Equal(t, map[string]string{"tags.role": "update"}, s.Preview().Diffs["db"])
}

func TestStateOfVersion1HasNoDiff(t *testing.T) {
	t.Parallel()
	s := newStackFrom(t, "../testdata/state-v1.json")
	declareEveryResource(s, fixtureImage, fixtureURI)
	s.Remove("backup", "motd", "command", "keys", "root-fs", "fleet", "placement")
	s.RequireNoDiff()
}

func TestAStateWithItsHostAsAnObjectHasNoDiff(t *testing.T) {
	t.Parallel()
	s := newStackFrom(t, "../testdata/state-host-as-object.json")
	declareEveryResource(s, fixtureImage, fixtureURI)
	s.RequireNoDiff()
}

func TestRemakeStateFixture(t *testing.T) {
	t.Parallel()
	if os.Getenv("LIBVIRT_REMAKE_FIXTURE") == "" {
		t.Skip("rewrites " + stateFixture + ": run `make state-fixture`")
	}
	s := harness.NewStackOn(t, lab.Start(t))
	s.ReserveGuests(1)
	declareEveryResource(s, s.Lab.GuestImage, s.Lab.URI)
	s.Up()
	writeState(t, s, stateFixture)
}

// fixtureURI stands for the lab in a stored state, and leads nowhere.
const fixtureURI = "qemu+unix:///system?socket=/nonexistent/kvm1"

// writeState stores a stack's state without what tells of this machine.
func writeState(t *testing.T, s *harness.Stack, file string) {
	t.Helper()
	exported, err := s.Engine.Export(t.Context())
	require.NoError(t, err)

	var deployment apitype.DeploymentV3
	require.NoError(t, json.Unmarshal(exported.Deployment, &deployment))
	for i := range deployment.Resources {
		anonymize(&deployment.Resources[i])
	}
	encoded, err := json.MarshalIndent(props{"version": exported.Version, "deployment": deployment}, "", "  ")
	require.NoError(t, err)
	text := strings.NewReplacer(s.Lab.GuestImage, fixtureImage, s.Lab.URI, fixtureURI).Replace(string(encoded))
	for _, local := range []string{s.Lab.Root, s.Lab.Dir, s.Dir, `"` + s.Lab.Virsh(t, "hostname") + `"`} {
		require.NotContains(t, text, local)
	}
	require.Contains(t, text, resource.SecretSig)
	require.NoError(t, os.WriteFile(file, []byte(text+"\n"), 0o600))
}

// anonymize takes out what tells of the machine that made the state.
func anonymize(state *apitype.ResourceV3) {
	state.SourcePosition, state.StackTrace = "", nil
	const uuid, route, hostname = "11111111-2222-4333-8444-555555555555", "0123456789ab", "kvm1.example"
	switch host := state.Outputs["__host"].(type) {
	case props: // as the first release stores it
		host["hostname"], host["uuid"], host["route"] = hostname, uuid, route
	case string:
		fields := strings.Split(host, " ")
		fields[1], fields[2], fields[5] = uuid, route, hostname
		state.Outputs["__host"] = strings.Join(fields[:6], " ")
	}
}
