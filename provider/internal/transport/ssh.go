package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	sshAttempts   = 5
	sshRetryPause = 200 * time.Millisecond
)

// sshOptions override ssh_config, because a setting that suits a login can break a tunnel.
var sshOptions = []string{
	"BatchMode=yes",
	"ServerAliveInterval=15", "ServerAliveCountMax=4",
	"ControlMaster=no", // closing a master would cut the connections that share it
	"ClearAllForwardings=yes", "PermitLocalCommand=no", "RemoteCommand=none",
}

var (
	userPattern = regexp.MustCompile(`^[\pL\pN_]([\pL\pN_.@+-]|\\[\pL\pN])*$`)
	// sshd hangs up before its banner when it has more than MaxStartups logins under way. OpenSSH is never translated.
	sshdIsBusy = regexp.MustCompile(`(kex|ssh)_exchange_identification: (read: )?Connection (closed|reset)`)
)

// SSHCredentials stand in for ssh's files. Each is a file's content, not its path.
type SSHCredentials struct{ PrivateKey, KnownHosts string }

// sshTransport reaches a daemon through the system's ssh, so that all of ssh_config applies.
type sshTransport struct {
	to          target
	command     string // for the remote shell
	credentials SSHCredentials
	timeout     time.Duration
	masters     *sshMasters
}

func newSSHTransport(to target, credentials SSHCredentials, timeout time.Duration) (transport, error) {
	if to.user != "" && !userPattern.MatchString(to.user) {
		return nil, errors.New("the user must be a name of letters, digits and _.@+- that starts with a letter or digit; " +
			"set any other as User in ssh_config")
	}
	if strings.ContainsAny(filepath.ToSlash(to.params["known_hosts"]), `"\$`) {
		return nil, errors.New(`known_hosts=: ssh cannot take a path with ", \ or $ in it; move the file`)
	}
	if credentials.KnownHosts != "" && (to.params.flag("no_verify") || to.params["known_hosts_verify"] == "ignore") {
		return nil, errors.New("it turns off the check that sshKnownHosts is for; remove one of the two")
	}
	if err := checkPrivateKey(credentials.PrivateKey); err != nil {
		return nil, err
	}
	command, err := remoteCommand(to)
	return sshTransport{to: to, command: command, credentials: credentials, timeout: timeout, masters: &sshMasters{}}, err
}

func checkPrivateKey(key string) error {
	if key == "" {
		return nil
	}
	if !strings.Contains(key, "PRIVATE KEY-----") {
		return errors.New("sshPrivateKey is not the text of a private key; for a file's path, use keyfile= in the uri")
	}
	// Any other failure is left to ssh, which knows more kinds of key.
	_, err := ssh.ParseRawPrivateKey(asFile(key))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return errors.New("sshPrivateKey has a passphrase; use a key without one, or load it into an ssh agent")
	}
	return nil
}

// asFile undoes what CI variables do to a key: ssh rejects one with CRLF, or without its last newline.
func asFile(text string) []byte {
	return []byte(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n") + "\n")
}

func (t sshTransport) dial(ctx context.Context) (net.Conn, error) {
	// ssh reads the files only to log in, so they are gone long before a killed plugin could leave them behind.
	dir, err := t.credentials.write()
	defer os.RemoveAll(dir)
	if err != nil {
		return nil, fmt.Errorf("write the ssh credentials to a temporary directory: %w", err)
	}
	for attempt := 1; ; attempt++ {
		conn, err := t.dialOnce(ctx, t.arguments(dir))
		if err == nil {
			return conn, nil
		}
		if attempt == sshAttempts || !sshdIsBusy.MatchString(err.Error()) || ctx.Err() != nil {
			return nil, fmt.Errorf("%w%s", err, sshAdvice(err))
		}
		select {
		case <-time.After(sshRetryPause + rand.N(sshRetryPause<<attempt)):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// dialOnce runs ssh through a shared login if there can be one. The first value of an option wins, so the master's go first.
func (t sshTransport) dialOnce(ctx context.Context, args []string) (net.Conn, error) {
	program := cmp.Or(t.to.params["command"], "ssh")
	master, err := t.masters.join(ctx, program, args[:len(args)-1])
	if err != nil {
		return nil, err
	}
	if master == nil {
		return dialProcess(ctx, program, args...)
	}
	conn, err := dialProcess(ctx, program, slices.Concat(master.option(), args)...)
	if err != nil {
		t.masters.leave(master, true)
		return nil, err
	}
	return sharedConn{Conn: conn, leave: sync.OnceFunc(func() { t.masters.leave(master, false) })}, nil
}

// write returns a private directory with the two files, or "" if there is nothing to write.
func (c SSHCredentials) write() (dir string, err error) {
	if c == (SSHCredentials{}) {
		return "", nil
	}
	if dir, err = os.MkdirTemp("", "pulumi-libvirt-ssh-"); err != nil {
		return "", err
	}
	return dir, errors.Join(
		os.WriteFile(filepath.Join(dir, "key"), asFile(c.PrivateKey), 0o600),
		os.WriteFile(filepath.Join(dir, "known_hosts"), asFile(c.KnownHosts), 0o600))
}

// arguments returns those of a plain login. The last is the remote command.
func (t sshTransport) arguments(credentialsDir string) []string {
	args := []string{"-T", "-e", "none"}
	add := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	add("-p", t.to.port)
	add("-l", t.to.user)
	if t.credentials.PrivateKey != "" {
		add("-i", filepath.Join(credentialsDir, "key"))
	}
	add("-i", t.to.params["keyfile"])
	// ssh gives up before the provider does, so that it gets to say what went wrong.
	add("-o", fmt.Sprintf("ConnectTimeout=%d", max(1, t.timeout/time.Second*2/3)))
	for _, option := range slices.Concat(sshOptions, t.loginOptions(), t.hostKeyOptions(credentialsDir)) {
		add("-o", option)
	}
	return append(args, "--", cmp.Or(t.to.host, "localhost"), t.command)
}

func (t sshTransport) loginOptions() (options []string) {
	if t.credentials != (SSHCredentials{}) {
		options = append(options, "ControlPath=none") // The user's own master would bypass them.
	}
	if t.credentials.PrivateKey != "" {
		options = append(options, "IdentitiesOnly=yes") // A full agent would use up the server's MaxAuthTries first.
	}
	if methods := t.to.params["sshauth"]; methods != "" && !strings.Contains(methods, "agent") {
		options = append(options, "IdentityAgent=none")
	}
	return options
}

func (t sshTransport) hostKeyOptions(credentialsDir string) (options []string) {
	verify := t.to.params["known_hosts_verify"]
	if verify == "ignore" {
		return []string{"StrictHostKeyChecking=no", "UserKnownHostsFile=" + os.DevNull, "GlobalKnownHostsFile=" + os.DevNull}
	}
	var files []string
	if file := t.to.params["known_hosts"]; file != "" {
		files = append(files, quoteSSHPath(file))
	}
	if t.credentials.KnownHosts != "" {
		files = append(files, quoteSSHPath(filepath.Join(credentialsDir, "known_hosts")))
		options = append(options, "GlobalKnownHostsFile="+os.DevNull, "UpdateHostKeys=no")
	}
	if files != nil {
		options = append(options, "UserKnownHostsFile="+strings.Join(files, " "))
	}
	switch {
	case t.to.params.flag("no_verify"):
		return append(options, "StrictHostKeyChecking=no")
	case verify == "auto":
		return append(options, "StrictHostKeyChecking=accept-new")
	case verify == "normal" || files != nil || t.to.params["no_verify"] != "":
		return append(options, "StrictHostKeyChecking=yes")
	default:
		return options // ssh's default is to ask, which BatchMode turns into a refusal.
	}
}

func quoteSSHPath(path string) string {
	return `"` + strings.ReplaceAll(filepath.ToSlash(path), "%", "%%") + `"`
}

func sshAdvice(err error) string {
	switch said := err.Error(); {
	case strings.Contains(said, "Host key verification failed"):
		return "; check the host's key, and record it in known_hosts or in the sshKnownHosts config"
	case strings.Contains(said, "Permission denied ("):
		return "; the provider cannot answer a prompt, so offer a key through an ssh agent, keyfile= or the sshPrivateKey config"
	case strings.Contains(said, "timed out"):
		return "; if the host is only slow, raise the provider's connectTimeout"
	default:
		return ""
	}
}
