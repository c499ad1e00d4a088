package transport

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shellWords reads a command as sh does, and fails on any character that is neither quoted nor plain.
func shellWords(t *testing.T, command string) (words []string) {
	t.Helper()
	var word []byte
	quoted := false
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '\'':
			quoted = !quoted
		case quoted, c == '-', c >= 'a' && c <= 'z':
			word = append(word, c)
		case c == '\\':
			i++
			word = append(word, command[i])
		default:
			require.Equal(t, byte(' '), c, "unquoted in %s", command)
			words, word = append(words, string(word)), nil
		}
	}
	require.False(t, quoted)
	return append(words, string(word))
}

func FuzzParseURI(f *testing.F) {
	for _, seed := range []string{
		"qemu:///system?socket=/s", "qemu://[::1]:1/system?pkipath=/p&no_verify=1", "qemu+tcp://h/session",
		"qemu+ssh://u@[fe80::1%25eth0]:22/system?keyfile=/k&known_hosts=/a%20b&known_hosts_verify=auto",
		"qemu+libssh2://u@h/session?socket='$(x)%5C!&netcat=a%3Bb&name=%60x%60", "qemu+sshcmd://u:pw@h/system", "qemu+ssh://-o/system",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		e, err := parseURI(Config{URI: raw}, environment{"HOME": "/home/u"}.get)
		if u, parseErr := url.Parse(raw); parseErr == nil && u.User != nil {
			if _, has := u.User.Password(); has {
				require.EqualError(t, err, "libvirt URI: "+errPassword.Error())
			}
		}
		ssh, ok := e.transport.(sshTransport)
		if !ok {
			return
		}
		args := ssh.arguments("")
		flags, operands := args[1:len(args)-3], args[len(args)-3:]
		for pair := range slices.Chunk(flags, 2) {
			assert.Contains(t, []string{"-e", "-p", "-l", "-i", "-o"}, pair[0])
			assert.NotRegexp(t, `^-|[\n\x00]`, pair[1])
			if pair[0] == "-o" && !slices.Contains(sshOptions, pair[1]) {
				assert.Regexp(t, `^\w+=([\w/-]+|"[^"\\$]+")$`, pair[1])
			}
		}
		assert.Equal(t, "--", operands[0])
		assert.NotRegexp(t, "^-|[\\s'\"`$;&|<>(){}]", operands[1])
		assert.NotRegexp(t, "^-|[\\s'\"`$;&|<>(){}]", ssh.to.user)

		words := shellWords(t, operands[2])
		script := strings.NewReplacer(tryHelper, "", inSessionDir, "", inSystemDir, "", asGiven, "").Replace(words[2])
		assert.Contains(t, []string{helperScript, netcatScript}, script)
		assert.Equal(t, e.Daemon, words[4])
		for _, argument := range words[4:] {
			assert.NotRegexp(t, `^-|[\n\x00]`, argument)
		}
	})
}

func TestRemoteAddresses(t *testing.T) {
	parse := func(uri string) transport {
		e, err := parseURI(Config{URI: uri}, environment{"HOME": "/home/u"}.get)
		require.NoError(t, err)
		assert.Equal(t, "qemu:///system", e.Daemon)
		return e.transport
	}
	assert.Equal(t, tcpTransport{host: "fd00::1", port: "16509"}, parse("qemu+tcp://[fd00::1]/system"))
	assert.Equal(t, tlsTransport{
		tcp: tcpTransport{host: "kvm1", port: "16514"}, verify: true, places: []pkiFiles{pkiIn("/home/u/.pki/libvirt"), systemPKI},
	}, parse("qemu://kvm1/system?no_verify=0"))
	assert.Contains(t, strings.Join(parse("qemu+ssh://a%40b@[fd00::1]:2222/system").(sshTransport).arguments(""), " "),
		"-p 2222 -l a@b")
	assert.Contains(t, parse("qemu+ssh://[fd00::1]/system").(sshTransport).arguments(""), "fd00::1")
}

func TestBadCredentials(t *testing.T) {
	const ssh, tls = "qemu+ssh://kvm1/system", "qemu+tls://kvm1/system"
	for want, config := range map[string]Config{
		"use keyfile=":             {URI: ssh, SSH: SSHCredentials{PrivateKey: "/home/u/key"}},
		"remove one of the two":    {URI: ssh + "?no_verify=1", SSH: SSHCredentials{KnownHosts: "x"}},
		"need a qemu+ssh://":       {URI: tls, SSH: SSHCredentials{KnownHosts: "x"}},
		"need a qemu+tls://":       {URI: ssh, TLS: TLSCredentials{CACert: "x"}},
		"tlsCaCert holds no":       {URI: tls, TLS: TLSCredentials{CACert: "/etc/ca.pem"}},
		"tlsClientKey must be the": {URI: tls, TLS: TLSCredentials{ClientCert: "x"}},
	} {
		_, err := Parse(config)
		assert.ErrorContains(t, err, want)
	}
}
