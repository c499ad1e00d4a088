package guest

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
		"not started": {
			files: guestFiles{config: "", "/run/cloud-init/.ds-identify.result": "0\n"}, awaited: "has not started", failure: "",
		},
		"an earlier boot": {files: guestFiles{config: "", "/var/lib/cloud/data/result.json": success}, awaited: "has not started", failure: ""},
		"in a stage":      {files: guestFiles{cloudInitStatus: busy}, awaited: "stage modules-final", failure: ""},
		"between stages":  {files: guestFiles{cloudInitStatus: idle}, awaited: "between", failure: ""},
		"run again":       {files: guestFiles{cloudInitStatus: busy, cloudInitResult: success}, awaited: "stage modules-final", failure: ""},
		"done":            {files: guestFiles{cloudInitStatus: idle, cloudInitResult: success}, awaited: "", failure: ""},
		"disabled itself": {
			files: guestFiles{cloudInitStatus: idle, cloudInitResult: success, "/etc/cloud/cloud-init.disabled": ""}, awaited: "", failure: "",
		},
		"only warnings": {
			files: guestFiles{cloudInitStatus: idle, cloudInitResult: `{"v1": {"recoverable_errors": {"WARNING": ["w"]}}}`}, awaited: "",
			failure: "",
		},
		"failed": {
			files: guestFiles{cloudInitStatus: idle, cloudInitResult: `{"v1": {"errors": ["a", "b"]}}`}, awaited: "", failure: "failed: a; b;",
		},
		"another format": {
			files: guestFiles{cloudInitStatus: idle, cloudInitResult: `{"v2": {}}`}, awaited: "", failure: "result.json in the guest is not",
		},
		"not JSON": {files: guestFiles{cloudInitStatus: "{"}, awaited: "", failure: "status.json in the guest is not"},
		"absent":   {files: guestFiles{}, awaited: "", failure: "is not installed"},
		"marker file": {
			files: guestFiles{config: "", "/etc/cloud/cloud-init.disabled": ""}, awaited: "", failure: "by /etc/cloud/cloud-init.disabled",
		},
		"kernel argument": {
			files: guestFiles{config: "", "/proc/cmdline": "quiet cloud-init=disabled\n"}, awaited: "", failure: "kernel argument",
		},
		"by the generator": {files: guestFiles{config: "", "/run/cloud-init/disabled": ""}, awaited: "", failure: "no datasource"},
		"by ds-identify":   {files: guestFiles{config: "", "/run/cloud-init/.ds-identify.result": "1\n"}, awaited: "", failure: "no datasource"},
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
