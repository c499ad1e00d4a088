package host

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type environment map[string]string

func (e environment) get(key string) string { return e[key] }

func TestParseURI(t *testing.T) {
	system := []string{"/var/run/libvirt/virtqemud-sock", "/var/run/libvirt/libvirt-sock"}
	for _, c := range []struct {
		uri     string
		env     environment
		name    string
		sockets []string
	}{
		{"", nil, "qemu:///system", system},
		{"", environment{"LIBVIRT_DEFAULT_URI": "qemu:///session?socket=/env"}, "qemu:///session", []string{"/env"}},
		{"qemu:///system", environment{"LIBVIRT_DEFAULT_URI": "qemu:///session"}, "qemu:///system", system},
		{"qemu+unix:///system", environment{"XDG_RUNTIME_DIR": "/run/user/7"}, "qemu:///system", system},
		{"qemu:///system?mode=direct", nil, "qemu:///system", system[:1]},
		{"qemu:///system?mode=legacy", nil, "qemu:///system", system[1:]},
		{"qemu+unix:///system?socket=/a%20b/sock", nil, "qemu:///system", []string{"/a b/sock"}},
		{"qemu:///system?socket=/s&name=test:///default", nil, "test:///default", []string{"/s"}},
		{"test+unix:///default?socket=/s", nil, "test:///default", []string{"/s"}},
		{
			"qemu:///session",
			environment{"XDG_RUNTIME_DIR": "/run/user/7", "HOME": "/home/u"},
			"qemu:///session",
			[]string{"/run/user/7/libvirt/virtqemud-sock", "/run/user/7/libvirt/libvirt-sock"},
		},
		{
			"qemu:///session?mode=legacy",
			environment{"HOME": "/home/u"},
			"qemu:///session",
			[]string{"/home/u/.cache/libvirt/libvirt-sock"},
		},
	} {
		t.Run(c.uri, func(t *testing.T) {
			e, err := parseURI(c.uri, c.env.get)
			require.NoError(t, err)
			assert.Equal(t, c.name, e.name)
			unix, _ := e.transport.(unixTransport)
			assert.Equal(t, c.sockets, unix.sockets)
		})
	}
}

func TestBadURIsNeverFallBack(t *testing.T) {
	env := environment{"LIBVIRT_DEFAULT_URI": "qemu:///system"}
	for uri, want := range map[string]string{
		"localhost":                          "expected DRIVER",
		"qemu:system":                        "expected DRIVER",
		"qemu://system":                      "three slashes",
		"qemu:///sytem":                      "/system or /session",
		"qemu:///session":                    "XDG_RUNTIME_DIR",
		"qemu://kvm1/system":                 "tls transport is not supported",
		"qemu+ssh://u:hunter2@kvm1/system":   "ssh transport is not supported",
		"qemu+ssh://u:hunter2@kvm1:x/system": "malformed",
		"qemu+pigeon:///system":              "not a libvirt transport",
		"qemu+unix://kvm1/system":            "takes no host name",
		"qemu:///system?socket=":             "socket= is empty",
		"qemu:///system?socket=%zz":          "parameters",
		"qemu:///system?mode=fast":           "auto, direct or legacy",
	} {
		t.Run(uri, func(t *testing.T) {
			_, err := parseURI(uri, env.get)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}
