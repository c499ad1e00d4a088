package transport

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
)

// From libvirt's remote_protocol.x. A packet is big-endian words: its length, six of header, then the payload.
const (
	remoteProgram   = 0x20008086
	protocolVersion = 1
	procAuthList    = 66
	authSASL        = 1
	headerWords     = 7
	maxGreeting     = 256
)

// greet asks the daemon which logins it takes. The call has no effect, so it also shows that a daemon is there.
func greet(ctx context.Context, conn net.Conn) (logins []uint32, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := [headerWords]uint32{4 * headerWords, remoteProgram, protocolVersion, procAuthList}
	if err := binary.Write(conn, binary.BigEndian, request); err != nil {
		return nil, err
	}
	start := make([]byte, maxGreeting)
	n, err := io.ReadAtLeast(conn, start, 4)
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(start)
	if length > maxGreeting || length < 4*(headerWords+1) || int(length) < n {
		return nil, fmt.Errorf("the answer %q is not libvirt's; check that the login shell prints nothing", start[:n])
	}
	if _, err := io.ReadFull(conn, start[n:length]); err != nil {
		return nil, err
	}
	words := make([]uint32, length/4)
	_, err = binary.Decode(start, binary.BigEndian, words)
	return words[headerWords+1:], err // The word after the header is the list's length.
}

// DemandsSASL reports whether the daemon asks for a SASL login. It opens a connection of its own to find out.
func (e Endpoint) DemandsSASL(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	conn, err := e.Dial(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	logins, _ := greet(ctx, conn)
	return slices.Contains(logins, authSASL)
}
