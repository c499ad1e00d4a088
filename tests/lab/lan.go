package lab

import (
	"bufio"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// LANBridge is the bridge that Connect gives each lab.
const LANBridge = "lan"

// LANAddress returns the nth address of that LAN. The labs have those from 1, and guests may take those from 100.
func LANAddress(n int) string { return fmt.Sprint("10.98.0.", n) }

// Connect joins labs from Start in one LAN, by a cable from the first to each other. It never leaves their own namespaces.
func Connect(t testing.TB, labs ...*Lab) {
	t.Helper()
	for i, l := range labs {
		// A bridge would otherwise change its MAC as guests come and go.
		l.Exec(t, "sh", "-ec", `ip link add name "$0" address "$2" up type bridge; ip address add "$1/24" dev "$0"`,
			LANBridge, LANAddress(i+1), fmt.Sprintf("02:00:00:00:00:%02x", i+1))
		if i == 0 {
			continue
		}
		cable := fmt.Sprint("cable", i)
		_, err := run(filepath.Join(l.Root, script), "link", labs[0].Dir, l.Dir, cable)
		require.NoError(t, err)
		for _, end := range []*Lab{labs[0], l} {
			end.Exec(t, "ip", "link", "set", cable, "master", LANBridge, "up")
		}
	}
}

// ServeMigrationTLS gives the QEMU of connected labs certificates of one CA, and restarts their daemons.
func ServeMigrationTLS(t testing.TB, labs ...*Lab) {
	t.Helper()
	pki := NewPKI(t)
	for i, l := range labs {
		address := []net.IP{net.ParseIP(LANAddress(i + 1))}
		pki.Issue(t, "server", &x509.Certificate{Subject: pkix.Name{CommonName: "lab"}, IPAddresses: address})
		l.Exec(t, "sh", "-ec", `mkdir -p /etc/libvirt/pki; cd /etc/libvirt/pki
			install -m 644 "$0/cacert.pem" ca-cert.pem
			for name in server-cert server-key client-cert client-key; do install -m 644 "$0/${name%-*}${name#*-}.pem" "$name.pem"; done
			echo 'migrate_tls_x509_cert_dir = "/etc/libvirt/pki"' >>/etc/libvirt/qemu.conf
			daemon=$(cat /run/libvirtd.pid); kill "$daemon"; while kill -0 "$daemon" 2>/dev/null; do sleep 0.05; done`, pki.Dir)
		Eventually(t, func() (string, error) { return l.TryVirsh("uri") })
	}
}

// Command prepares a command that runs as root in the lab's namespaces until the test ends.
func (l *Lab) Command(t testing.TB, command ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), filepath.Join(l.Root, script), append([]string{"exec", l.Dir}, command...)...)
}

// Conversation is one TCP connection from a lab to an echo server.
type Conversation struct {
	to      io.Writer
	answers *bufio.Reader
}

// Converse connects to an echo server, and holds the connection until the test ends.
func (l *Lab) Converse(t testing.TB, address string, port int) *Conversation {
	t.Helper()
	cmd := l.Command(t, "bash", "-ec", `until exec 3<>"/dev/tcp/$0/$1"; do sleep 0.1; done 2>/dev/null
		while read -r line; do echo "$line" >&3; read -r -t 120 line <&3; echo "$line"; done`, address, fmt.Sprint(port))
	to, err := cmd.StdinPipe()
	require.NoError(t, err)
	answers, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = to.Close(), cmd.Wait() })
	return &Conversation{to: to, answers: bufio.NewReader(answers)}
}

// RequireEcho sends a line, and fails the test unless that comes back.
func (c *Conversation) RequireEcho(t testing.TB, line string) {
	t.Helper()
	_, err := fmt.Fprintln(c.to, line)
	require.NoError(t, err)
	answer, err := c.answers.ReadString('\n')
	require.NoError(t, err, "the connection has ended")
	require.Equal(t, line+"\n", answer)
}
