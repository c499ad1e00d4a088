package speed

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// directPlugin is the built plugin, called over gRPC as the engine would call it.
type directPlugin struct {
	t      *testing.T
	client pulumirpc.ResourceProviderClient
	pid    int
}

// object is what the engine would keep of a resource.
type object struct {
	name, urn, id string
	inputs, state *structpb.Struct
}

func (o *object) output(name string) string { return o.state.GetFields()[name].GetStringValue() }

func startPlugin(t *testing.T, host *lab.Lab, uri string) *directPlugin {
	t.Helper()
	// The plugin needs an engine to log to, and does not mind one that takes no messages.
	stop := make(chan bool)
	engine, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Cancel: stop})
	require.NoError(t, err)
	t.Cleanup(func() { close(stop) })

	program := filepath.Join(host.Root, "bin", "pulumi-resource-"+harness.PackageName)
	process := exec.CommandContext(t.Context(), program, fmt.Sprint("127.0.0.1:", engine.Port))
	stdout, err := process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // The test's context has killed it.
	var port int
	_, err = fmt.Fscanln(stdout, &port)
	require.NoError(t, err)
	connection, err := grpc.NewClient(fmt.Sprint("127.0.0.1:", port), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, connection.Close()) })

	p := &directPlugin{t: t, client: pulumirpc.NewResourceProviderClient(connection), pid: process.Process.Pid}
	_, err = p.client.Handshake(t.Context(), &pulumirpc.ProviderHandshakeRequest{SendsOldOutputsToCheck: true})
	require.NoError(t, err)
	config, err := structpb.NewStruct(props{"uri": uri})
	require.NoError(t, err)
	_, err = p.client.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: config})
	require.NoError(t, err)
	return p
}

// endRun has the plugin erase its journal's entries, as the engine does at the end of a run. It serves nothing after that.
func (p *directPlugin) endRun() {
	p.t.Helper()
	_, err := p.client.Cancel(p.t.Context(), &emptypb.Empty{})
	require.NoError(p.t, err)
}

func (p *directPlugin) check(o *object, inputs props) error {
	news, err := structpb.NewStruct(inputs)
	if err != nil {
		return err
	}
	request := &pulumirpc.CheckRequest{Urn: o.urn, Name: o.name, Olds: o.inputs, OldOutputs: o.state, News: news}
	checked, err := p.client.Check(p.t.Context(), request)
	if len(checked.GetFailures()) > 0 {
		return fmt.Errorf("check %s: %v", o.name, checked.Failures)
	}
	o.inputs = checked.GetInputs()
	return err
}

func (p *directPlugin) create(name, kind string, inputs props) (*object, error) {
	urn := fmt.Sprintf("urn:pulumi:%s::%s::%s::%s", harness.StackName, harness.ProjectName, harness.TypeToken(kind), name)
	o := &object{name: name, urn: urn}
	if err := p.check(o, inputs); err != nil {
		return nil, err
	}
	created, err := p.client.Create(p.t.Context(), &pulumirpc.CreateRequest{Urn: o.urn, Name: name, Properties: o.inputs})
	o.id, o.state = created.GetId(), created.GetProperties()
	return o, err
}

func (p *directPlugin) mustCreate(name, kind string, inputs props) *object {
	p.t.Helper()
	o, err := p.create(name, kind, inputs)
	require.NoError(p.t, err)
	return o
}

func (p *directPlugin) read(o *object) error {
	found, err := p.client.Read(p.t.Context(), &pulumirpc.ReadRequest{Urn: o.urn, Id: o.id, Properties: o.state, Inputs: o.inputs})
	if err == nil && found.Id != o.id {
		return fmt.Errorf("%s is gone", o.name)
	}
	return err
}

func (p *directPlugin) update(o *object, inputs props) error {
	if err := p.check(o, inputs); err != nil {
		return err
	}
	updated, err := p.client.Update(p.t.Context(), &pulumirpc.UpdateRequest{Urn: o.urn, Id: o.id, Olds: o.state, News: o.inputs})
	o.state = updated.GetProperties()
	return err
}

func (p *directPlugin) delete(o *object) error {
	_, err := p.client.Delete(p.t.Context(), &pulumirpc.DeleteRequest{Urn: o.urn, Id: o.id, Properties: o.state})
	return err
}

// peakMiB is the most memory that the plugin has had resident.
func (p *directPlugin) peakMiB() int {
	p.t.Helper()
	match := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindStringSubmatch(lab.Read(p.t, fmt.Sprintf("/proc/%d/status", p.pid)))
	require.NotNil(p.t, match)
	kib, err := strconv.Atoi(match[1])
	require.NoError(p.t, err)
	return kib >> 10
}

// directSite is DeclareSite without the engine.
type directSite struct{ pool, base, net *object }

func (p *directPlugin) createSite(host *lab.Lab) (site directSite) {
	p.t.Helper()
	site.pool = p.mustCreate("pool", "Pool", props{"path": lab.PoolPath()})
	site.base = p.mustCreate("base", "Volume", props{"pool": site.pool.output("name"), "source": host.GuestImage})
	site.net = p.mustCreate("net", "Network", props{"addresses": list{host.Subnet(p.t).CIDR()}})
	return site
}

func (s directSite) overlay() props {
	return props{"pool": s.pool.output("name"), "backingVolumeId": s.base.id}
}

func (s directSite) guest(overlay *object, running bool) props {
	return props{
		"type": "qemu", "memory": "256MiB", "running": running, "disks": list{props{"volumeId": overlay.id}},
		"interfaces": list{props{"network": s.net.output("name"), "waitForLease": running}},
	}
}
