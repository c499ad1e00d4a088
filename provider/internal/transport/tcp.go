package transport

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"
)

const (
	defaultTCPPort = "16509"
	defaultTLSPort = "16514"
)

// keepAlive notices a vanished host as soon as ssh does, also during a transfer, which has no deadline.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 15 * time.Second, Count: 3}

// tcpTransport reaches a daemon without encryption.
type tcpTransport struct{ host, port string }

func newTCPTransport(to target, defaultPort string) tcpTransport {
	return tcpTransport{host: cmp.Or(to.host, "localhost"), port: cmp.Or(to.port, defaultPort)}
}

func (t tcpTransport) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: keepAlive}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(t.host, t.port))
	if err != nil {
		return nil, fmt.Errorf("%w; check that the daemon listens there (libvirtd-tls.socket or libvirtd-tcp.socket), "+
			"or use qemu+ssh://", cmp.Or(context.Cause(ctx), err))
	}
	return conn, nil
}
