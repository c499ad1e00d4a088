package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestAnInterfaceThatTheRunningVMStillHasKeepsItsMAC(t *testing.T) {
	const mac = "52:54:00:00:00:01"
	for name, c := range map[string]struct {
		nic           spec.DomainInterface
		managed, kept bool
	}{
		"the same one":    {nic: spec.DomainInterface{Network: "lan", Model: "virtio"}, managed: true, kept: true},
		"someone else's":  {nic: spec.DomainInterface{Network: "lan", Model: "virtio"}, managed: false, kept: false},
		"another network": {nic: spec.DomainInterface{Network: "wan", Model: "virtio"}, managed: true, kept: false},
		"another name":    {nic: spec.DomainInterface{Network: "lan", Model: "virtio", Name: "new"}, managed: true, kept: false},
	} {
		saved, err := ParseDomain(`<domain/>`)
		require.NoError(t, err)
		running, err := ParseDomain(`<domain><devices><interface type="network">
			<mac address="` + mac + `"/><source network="lan"/></interface></devices></domain>`)
		require.NoError(t, err)
		if c.managed {
			require.NoError(t, Record{Interfaces: []RecordedInterface{{MAC: mac}}}.WriteTo(running))
		}
		edit := DomainEdit{Def: saved, Instance: running, NetworkName: func(name string) (string, error) { return name, nil }}
		nics, err := edit.writeInterfaces(nil, []spec.DomainInterface{c.nic})
		require.NoError(t, err)
		assert.Equal(t, c.kept, nics[0].MAC == mac, name)
	}
}
