package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// copyExample runs a copy of a YAML example, since TestExamples keeps its own settings beside the original.
// The stack's default URI leads nowhere, so whatever reaches the host went the way that the test configures.
func copyExample(t *testing.T, host *lab.Lab, example, project string) *harness.Stack {
	t.Helper()
	dir := t.TempDir()
	program := lab.Read(t, filepath.Join(host.Root, "examples", example, "Pulumi.yaml"))
	program = strings.Replace(program, "../../bin", filepath.Join(host.Root, "bin"), 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte(program), 0o600))
	s := harness.NewProjectStack(t, host, project, dir)
	s.SetEnv("LIBVIRT_DEFAULT_URI", "qemu:///system?socket="+filepath.Join(s.Dir, "none"))
	s.SetConfig("image", host.GuestImage)
	return s
}

// The subtests take turns on a lab of their own, which each must leave empty.
func TestRemoteHosts(t *testing.T) {
	t.Parallel()
	lab.ReserveGuests(t, 1)
	host := lab.Start(t)
	listeners, sshd := host.Listen(t), host.StartSSH(t)
	tlsURI := "qemu+tls://" + listeners.TLS + "/system"

	bootsAndGoes := func(t *testing.T, s *harness.Stack) {
		s.Up()
		address := s.Output(s.Project+"-"+harness.StackName, "address")
		assert.Equal(t, host.BootID(t, s.ID("vm")), host.Get(t, "http://"+address+"/"))
		assert.Empty(t, s.Refresh().Changes())
		assert.NotContains(t, s.StateFile(), "PRIVATE KEY")
		s.Destroy()
		harness.RequireEmptyHost(t, host)
	}

	t.Run("ssh", func(t *testing.T) {
		s := copyExample(t, host, "yaml", "vm-yaml")
		s.SetEnv("PATH", sshd.Dir+":"+os.Getenv("PATH"))
		s.SetConfig("libvirt-native:uri", "qemu+ssh://behind/system")
		s.SetConfig("libvirt-native:sshKnownHosts", lab.Read(t, sshd.StrangerFile))
		s.UpFails("Host key verification failed")
		harness.RequireEmptyHost(t, host)

		require.NoError(t, s.Engine.RemoveConfig(t.Context(), "libvirt-native:sshKnownHosts"))
		bootsAndGoes(t, s)
		sshd.RequireNoClients(t)
	})

	t.Run("tls", func(t *testing.T) {
		s := copyExample(t, host, "yaml", "vm-yaml")
		s.SetConfig("libvirt-native:uri", tlsURI)
		s.SetSecretConfig("libvirt-native:tlsClientCert", listeners.Read(t, "clientcert.pem"))
		s.SetSecretConfig("libvirt-native:tlsClientKey", listeners.Read(t, "clientkey.pem"))
		s.SetSecretConfig("libvirt-native:tlsCaCert", lab.NewPKI(t).Read(t, "cacert.pem"))
		s.UpFails("unknown authority")
		harness.RequireEmptyHost(t, host)

		s.SetSecretConfig("libvirt-native:tlsCaCert", listeners.Read(t, "cacert.pem"))
		bootsAndGoes(t, s)
	})

	t.Run("a URI unknown at preview", func(t *testing.T) {
		s := harness.NewStack(t) // Its default URI is the shared lab's.
		s.Set("local", "Pool", props{"path": lab.PoolPath()})
		s.Set("remote", "Provider", props{
			"uri":           sshd.URI(sshd.Address(), "tag=${local.id}"),
			"sshPrivateKey": harness.Secret(lab.Read(t, sshd.KeyFile)), "sshKnownHosts": lab.Read(t, sshd.KnownHostsFile),
		})
		s.Set("pool", "Pool", props{"path": lab.PoolPath()}, harness.WithProvider("remote"))
		assert.Equal(t, "create", s.Preview().Ops["pool"])
		s.Up()
		assert.Equal(t, s.ID("pool"), host.Virsh(t, "pool-list", "--all", "--uuid"))
		assert.NotContains(t, s.Lab.Virsh(t, "pool-list", "--all", "--uuid"), s.ID("pool"))
		assert.NotContains(t, s.StateFile(), "PRIVATE KEY")
	})
}

func TestSmallJobsPassALargeUpload(t *testing.T) {
	t.Parallel()
	const each, half = 20, 32 << 20
	underWay, finish := make(chan struct{}), make(chan struct{})
	announce, release := sync.OnceFunc(func() { close(underWay) }), sync.OnceFunc(func() { close(finish) })
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		content := bytes.Repeat([]byte{0xA5}, half)
		_, _ = w.Write(content) // More than the sockets hold, so the upload has begun when this returns.
		announce()
		<-finish
		_, _ = w.Write(content)
	}))
	defer mirror.Close()
	defer release()

	owner, local := harness.NewStack(t), harness.NewStack(t)
	owner.Set("pool", "Pool", props{"path": lab.PoolPath()})
	owner.Set("base", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	owner.Up()
	pool := owner.Output("pool", "name")
	sshd := owner.Lab.StartSSH(t)
	remote := harness.NewStack(t)
	remote.SetEnv("LIBVIRT_DEFAULT_URI", sshd.URI("direct"))

	stacks := map[string]*harness.Stack{"local": local, "remote": remote}
	results := make(chan *harness.Result, len(stacks))
	for name, s := range stacks {
		s.DetectRaces()
		// Each stack has an upload of its own, so neither one provider nor the daemon may queue behind it.
		s.Set("large", "Volume", props{"pool": pool, "name": "large-" + name, "source": mirror.URL + "/disk.raw"})
		for i := range each {
			s.Set(fmt.Sprint("overlay", i), "Volume", props{"pool": pool, "backingVolumeId": owner.ID("base")})
			s.Set(fmt.Sprint("seed", i), "CloudInitDisk", props{"pool": pool, "hostname": fmt.Sprint(name, i)})
		}
		go func() { results <- s.Run(s.UpOperation(optup.Parallel(2*each + 1))) }()
	}
	lab.Eventually(t, func() (any, error) {
		if len(results) > 0 {
			return nil, lab.Final(fmt.Errorf("a stack ended during its upload: %s", (<-results).Text))
		}
		for name, s := range stacks {
			// The stack, its provider and the small resources.
			if done := len(s.State()); done < 2+2*each {
				return nil, fmt.Errorf("the %s stack has only %d resources", name, done)
			}
		}
		return nil, nil
	})
	<-underWay
	release()
	for range stacks {
		require.NoError(t, (<-results).Err)
	}
	for _, s := range stacks {
		assert.EqualValues(t, 2*half, s.Lab.Volume(t, s.ID("large")).Capacity.Value)
	}
	assert.Len(t, strings.Split(owner.Lab.Virsh(t, "vol-list", pool), "\n"), 1+len(stacks)*(1+2*each))
	sshd.RequireNoClients(t)
}

func TestSSHCommandGoesThroughTheHypervisor(t *testing.T) {
	t.Parallel()
	sshd := lab.Require(t).StartSSH(t) // It must outlast the stack.
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	s.SetConfig("libvirt-native:uri", sshd.URI("direct"))
	s.Set("vm", "VirtualMachine", props{
		"image": s.Lab.GuestImage, "pool": "${pool.name}", "network": "${net.name}", "memory": "256MiB", "user": "bob",
	})
	s.Up()
	assert.Equal(t, "ssh -J direct bob@"+s.Output("vm", "ipAddress"), s.ComponentOutputs("vm")["sshCommand"])
	assert.Equal(t, 1, strings.Count(sshd.Log(t), "Accepted publickey"), "a firewall may refuse the sixth login")

	s.SetSecretConfig("libvirt-native:uri", sshd.URI("direct"))
	s.Up()
	assert.Contains(t, s.ComponentOutputs("vm")["sshCommand"], "ciphertext", "it holds a part of the URI")
}
