package host

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAliasAddsToItsInterface(t *testing.T) {
	var reported []agentInterface
	require.NoError(t, json.Unmarshal([]byte(`[
		{"name": "eth0", "hardware-address": "52:54:00:00:00:01", "ip-addresses": [{"ip-address": "10.0.0.2", "prefix": 24}]},
		{"name": "eth1", "hardware-address": "52:54:00:00:00:02"},
		{"name": "eth0:1", "ip-addresses": [{"ip-address": "10.0.0.3", "prefix": 24}]}
	]`), &reported))
	assert.Equal(t, []GuestInterface{
		{MAC: "52:54:00:00:00:01", Addresses: []string{"10.0.0.2", "10.0.0.3"}}, {MAC: "52:54:00:00:00:02"},
	}, joinAliases(reported))
}
