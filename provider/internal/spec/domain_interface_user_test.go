package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestPortForwardsMustNotCollide(t *testing.T) {
	first := DomainPortForward{HostPort: 2222, GuestPort: 22, Protocol: "tcp", HostAddress: "127.0.0.1"}
	for second, refused := range map[DomainPortForward]string{
		first: "hostPort",
		{HostPort: 2222, GuestPort: 22, Protocol: "tcp", HostAddress: "0.0.0.0"}:   "hostPort",
		{HostPort: 2222, GuestPort: 80, Protocol: "tcp", HostAddress: "127.0.0.2"}: "guestPort",
		{HostPort: 2222, GuestPort: 22, Protocol: "tcp", HostAddress: "::"}:        "",
		{HostPort: 2222, GuestPort: 53, Protocol: "udp", HostAddress: "127.0.0.1"}: "",
	} {
		args := DomainArgs{Interfaces: []DomainInterface{{User: &DomainUserInterface{PortForwards: []DomainPortForward{first, second}}}}}
		failures := field.Apply(args.validatePortForwards, nil)
		if refused == "" {
			assert.Empty(t, failures, second)
		} else if assert.Len(t, failures, 1, second) {
			assert.Equal(t, "interfaces[0].user.portForwards[1]."+refused, failures[0].Property)
		}
	}
}
