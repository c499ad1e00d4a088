package lab

import (
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Numbers of libvirt's remote protocol.
const (
	ProcDomainCreate         = 9
	ProcDomainDefine         = 11
	ProcDomainGetXMLDesc     = 14
	ProcDomainResume         = 28
	ProcNetworkCreate        = 39
	ProcNetworkDefine        = 41
	ProcNetworkUndefine      = 49
	ProcStoragePoolCreate    = 78
	ProcStoragePoolRefresh   = 83
	ProcStorageVolCreate     = 93
	ProcSecretDefine         = 142
	ProcSecretUndefine       = 146
	ProcSecretLookupByUsage  = 147
	ProcDomainSnapshotCreate = 185
	ProcStorageVolUpload     = 208
	ProcDomainGetState       = 212
	ProcDomainUndefine       = 231
	ProcSaveImageGetXMLDesc  = 235
	ProcDomainShutdown       = 258
	ProcDomainSetMetadata    = 264
	ProcNetworkUpdate        = 291
	ProcDomainMigrateConfirm = 307
	ProcRegisterEvents       = 316

	headerBytes   = 28 // length, program, version, procedure, type, serial and status
	procedureAt   = 12
	messageTypeAt = 16
	typeCall      = 0
)

// Call is one call that passes through a Proxy.
type Call struct {
	Number    int // from 1, since the last Intercept
	Procedure uint32
	// Packet is the call as it is sent, with its arguments.
	Packet []byte
	// Client and Daemon are the two connections that it passes between.
	Client, Daemon *net.UnixConn
	// Forward sends it to the daemon. A call that is not forwarded is lost.
	Forward func()
}

// readingProcedures are those that the provider uses and that change nothing: opening a connection, lookups, lists, and
// reads of XML and of states.
var readingProcedures = []uint32{
	1, 7, 14, 15, 23, 24, 43, 44, 46, 47, 59, 60, 66, 84, 85, 87, 88, 89, 95, 96, 97, 98, 99, 100, 143, 147, 150, 151, 152, 153,
	154, 183, 186, 212, ProcSaveImageGetXMLDesc, 265, 273, 274, 281, 282, 283, 287, ProcRegisterEvents, 341, 353, 391,
}

// OnlyReads reports whether the call is known to change nothing.
func (c Call) OnlyReads() bool { return slices.Contains(readingProcedures, c.Procedure) }

// Proxy stands between clients and a lab's socket, and lets a test count, delay or break their calls.
type Proxy struct {
	URI string
	Lab *Lab

	mu        sync.Mutex
	intercept func(Call)
	calls     int
	open      map[net.Conn]bool
	downUntil time.Time
}

// StartProxy starts a proxy that ends with the test.
func (l *Lab) StartProxy(t testing.TB) *Proxy {
	t.Helper()
	socket := filepath.Join(l.Dir, UniqueName("proxy"))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	require.NoError(t, err)
	p := &Proxy{URI: "qemu+unix:///system?socket=" + socket, Lab: l, open: map[net.Conn]bool{}}
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		p.Cut(0)
	})
	go func() {
		for {
			client, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			go p.relay(client, l.Socket)
		}
	}()
	return p
}

// Intercept hands every later call to fn, or forwards them all if fn is nil. It ends an outage, and returns how many
// calls there were since it was last called.
func (p *Proxy) Intercept(fn func(Call)) (calls int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, p.calls, p.intercept, p.downUntil = p.calls, 0, fn, time.Time{}
	return calls
}

// Cut closes every connection, and each new one for the length of the outage.
func (p *Proxy) Cut(outage time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.downUntil = time.Now().Add(outage)
	for client := range p.open {
		_ = client.Close()
	}
	clear(p.open)
}

func (p *Proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[client] = true
	return time.Now().After(p.downUntil)
}

func (p *Proxy) relay(client *net.UnixConn, socket string) {
	defer client.Close()
	daemon, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return
	}
	defer daemon.Close()
	if !p.admit(client) {
		return
	}
	go func() {
		_, _ = io.Copy(client, daemon)
		_ = client.Close()
	}()
	for {
		packet, err := readPacket(client)
		if err != nil {
			return
		}
		call := Call{Procedure: binary.BigEndian.Uint32(packet[procedureAt:]), Packet: packet, Client: client, Daemon: daemon}
		call.Forward = func() { _, _ = daemon.Write(packet) } // A failure also ends the copy above.
		if binary.BigEndian.Uint32(packet[messageTypeAt:]) == typeCall {
			p.handle(call)
		} else {
			call.Forward()
		}
	}
}

func (p *Proxy) handle(call Call) {
	p.mu.Lock()
	p.calls++
	intercept := p.intercept
	call.Number = p.calls
	p.mu.Unlock()
	if intercept == nil {
		call.Forward()
	} else {
		intercept(call)
	}
}

func readPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, headerBytes)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, binary.BigEndian.Uint32(packet)-headerBytes)...)
	_, err := io.ReadFull(from, packet[headerBytes:])
	return packet, err
}
