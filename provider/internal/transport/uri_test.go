package transport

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
		{uri: "", env: nil, name: "qemu:///system", sockets: system},
		{uri: "", env: environment{"LIBVIRT_DEFAULT_URI": "qemu:///session?socket=/env"}, name: "qemu:///session", sockets: []string{"/env"}},
		{uri: "qemu:///system", env: environment{"LIBVIRT_DEFAULT_URI": "qemu:///session"}, name: "qemu:///system", sockets: system},
		{uri: "qemu+unix:///system", env: environment{"XDG_RUNTIME_DIR": "/run/user/7"}, name: "qemu:///system", sockets: system},
		{uri: "qemu:///system?mode=direct", env: nil, name: "qemu:///system", sockets: system[:1]},
		{uri: "qemu:///system?mode=legacy", env: nil, name: "qemu:///system", sockets: system[1:]},
		{uri: "qemu+unix:///system?socket=/a%20b/sock", env: nil, name: "qemu:///system", sockets: []string{"/a b/sock"}},
		{uri: "qemu:///system?socket=/s&name=test:///default", env: nil, name: "test:///default", sockets: []string{"/s"}},
		{uri: "qemu:///system?SOCKET=/a+b;other=1", env: nil, name: "qemu:///system?other=1", sockets: []string{"/a+b"}},
		{uri: "test+unix:///default?socket=/s", env: nil, name: "test:///default", sockets: []string{"/s"}},
		{
			uri:     "qemu:///session",
			env:     environment{"XDG_RUNTIME_DIR": "/run/user/7", "HOME": "/home/u"},
			name:    "qemu:///session",
			sockets: []string{"/run/user/7/libvirt/virtqemud-sock", "/run/user/7/libvirt/libvirt-sock"},
		},
		{
			uri:     "qemu:///session?mode=legacy",
			env:     environment{"HOME": "/home/u"},
			name:    "qemu:///session",
			sockets: []string{"/home/u/.cache/libvirt/libvirt-sock"},
		},
	} {
		t.Run(c.uri, func(t *testing.T) {
			e, err := parseURI(Config{URI: c.uri}, c.env.get)
			require.NoError(t, err)
			assert.Equal(t, c.name, e.Daemon)
			unix, _ := e.transport.(unixTransport)
			assert.Equal(t, c.sockets, unix.sockets)
		})
	}
}

func TestBadURIsNeverFallBack(t *testing.T) {
	env := environment{"LIBVIRT_DEFAULT_URI": "qemu:///system"}
	for uri, want := range map[string]string{
		"localhost":                                     "expected DRIVER",
		"qemu:system":                                   "expected DRIVER",
		"qemu://system":                                 "three slashes",
		"qemu:///sytem":                                 "/system or /session",
		"qemu:///session":                               "XDG_RUNTIME_DIR",
		"qemu+ssh://u:hunter2@kvm1/system":              "holds a password",
		"qemu+ssh://u:hunter2/x@kvm1/system":            "malformed",
		"qemu+ssh://u:1/hunter2@kvm1/system":            "/system or /session",
		"qemu+ssh:u:hunter2@kvm1/system":                "expected DRIVER",
		"qemu+ssh://kvm1/system?password=hunter2":       "holds a password",
		"qemu+ssh://-oProxyCommand=x/system":            "the host must be",
		"qemu+ssh://a$(x)/system":                       "the host must be",
		"qemu+ssh://-oProxyCommand=x@kvm1/system":       "the user must be",
		"qemu+ssh://a%60x%60@kvm1/system":               "the user must be",
		"qemu+ssh://kvm1:70000/system":                  "1 to 65535",
		"qemu+ssh://kvm1/system?port=22":                "HOST:PORT",
		"qemu+ssh://kvm1/system?netcat=-e":              "dash",
		"qemu+ssh://kvm1/system?socket=/a%0Ab":          "control character",
		"qemu+ssh://kvm1/system?socket=/a#b":            "%23",
		"qemu+ssh://kvm1/system?known_hosts=/a%22b":     "known_hosts=",
		"qemu+ssh://kvm1/system?no_verify=false":        "1 or 0",
		"qemu+ssh://kvm1/system?sshauth=password":       "cannot answer a prompt",
		"qemu+ssh://kvm1/system?proxy=native&socket=/s": "virt-ssh-helper",
		"qemu+tcp://kvm1/system?auth=sasl":              "SASL",
		"qemu://kvm1/system?tls_priority=NORMAL":        "GnuTLS",
		"qemu+ext:///system":                            "command=",
		"qemu+ssh://u:hunter2@kvm1:x/system":            "malformed",
		"qemu+pigeon:///system":                         "not a libvirt transport",
		"qemu+unix://kvm1/system":                       "takes no host name",
		"qemu:///system?socket=":                        "socket= is empty",
		"qemu:///system?socket=%zz":                     "parameters",
		"qemu:///system?mode=fast":                      "auto, direct or legacy",
	} {
		t.Run(uri, func(t *testing.T) {
			_, err := parseURI(Config{URI: uri}, env.get)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}
