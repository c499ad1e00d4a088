package resources

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

type guestFiles map[string]string

func (f guestFiles) read(path string) ([]byte, error) {
	if content, found := f[path]; found {
		return []byte(content), nil
	}
	return nil, host.ErrNotInGuest
}

func TestCloudInitProgress(t *testing.T) {
	const (
		config  = "/etc/cloud/cloud.cfg"
		idle    = `{"v1": {"datasource": null, "init": {"errors": [], "start": 1.5, "finished": 2.5}, "stage": null}}`
		busy    = `{"v1": {"stage": "modules-final"}}`
		success = `{"v1": {"datasource": "DataSourceNoCloud", "errors": []}}`
	)
	for name, c := range map[string]struct {
		files            guestFiles
		awaited, failure string
	}{
		"not started":      {guestFiles{config: "", "/run/cloud-init/.ds-identify.result": "0\n"}, "has not started", ""},
		"an earlier boot":  {guestFiles{config: "", "/var/lib/cloud/data/result.json": success}, "has not started", ""},
		"in a stage":       {guestFiles{cloudInitStatus: busy}, "stage modules-final", ""},
		"between stages":   {guestFiles{cloudInitStatus: idle}, "between", ""},
		"run again":        {guestFiles{cloudInitStatus: busy, cloudInitResult: success}, "stage modules-final", ""},
		"done":             {guestFiles{cloudInitStatus: idle, cloudInitResult: success}, "", ""},
		"disabled itself":  {guestFiles{cloudInitStatus: idle, cloudInitResult: success, "/etc/cloud/cloud-init.disabled": ""}, "", ""},
		"only warnings":    {guestFiles{cloudInitStatus: idle, cloudInitResult: `{"v1": {"recoverable_errors": {"WARNING": ["w"]}}}`}, "", ""},
		"failed":           {guestFiles{cloudInitStatus: idle, cloudInitResult: `{"v1": {"errors": ["a", "b"]}}`}, "", "failed: a; b;"},
		"another format":   {guestFiles{cloudInitStatus: idle, cloudInitResult: `{"v2": {}}`}, "", "result.json in the guest is not"},
		"not JSON":         {guestFiles{cloudInitStatus: "{"}, "", "status.json in the guest is not"},
		"absent":           {guestFiles{}, "", "is not installed"},
		"marker file":      {guestFiles{config: "", "/etc/cloud/cloud-init.disabled": ""}, "", "by /etc/cloud/cloud-init.disabled"},
		"kernel argument":  {guestFiles{config: "", "/proc/cmdline": "quiet cloud-init=disabled\n"}, "", "kernel argument"},
		"by the generator": {guestFiles{config: "", "/run/cloud-init/disabled": ""}, "", "no datasource"},
		"by ds-identify":   {guestFiles{config: "", "/run/cloud-init/.ds-identify.result": "1\n"}, "", "no datasource"},
	} {
		t.Run(name, func(t *testing.T) {
			progress, err := readCloudInit(c.files.read)
			if err == nil {
				err = progress.failure()
			}
			if c.failure != "" {
				require.ErrorContains(t, err, c.failure)
				return
			}
			require.NoError(t, err)
			assert.Contains(t, progress.awaited, c.awaited)
			assert.Equal(t, c.awaited == "", progress.awaited == "", progress.awaited)
		})
	}
}

func TestLostAgentIsNotAnAbsentCloudInit(t *testing.T) {
	_, err := readCloudInit(func(path string) ([]byte, error) {
		if path == cloudInitStatus {
			return nil, host.ErrNotInGuest
		}
		return nil, host.ErrNoAgent
	})
	require.ErrorIs(t, err, host.ErrNoAgent)
}
