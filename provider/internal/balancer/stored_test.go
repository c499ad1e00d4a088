package balancer

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestModelOfVersion1IsStillRead(t *testing.T) {
	assert.Equal(t, "https://github.com/libvirt-native/pulumi-libvirt-native/balancer", Namespace, "domains keep the model under it")
	stored, err := os.ReadFile("testdata/model-v1.xml")
	require.NoError(t, err)
	read, err := Parse(string(stored))
	require.NoError(t, err)
	assert.Equal(t, []Part{
		{Key: Key{Kind: Listener, Name: "http"}, Token: "t1", Protocol: "http", DefaultPool: "servers", Port: 8080},
		{Key: Key{Kind: Balancer}, Token: "t2", Label: "front"},
		{Key: Key{Kind: Member, Pool: "servers", Name: "web1"}, Token: "t3", Address: "10.17.9.11", Port: 80, Weight: 2, Checked: true},
		{
			Key: Key{Kind: Monitor, Pool: "servers", Name: "health"}, Token: "t4",
			Protocol: "http", Path: "/healthz", Interval: "3s", Timeout: "2s", Retries: 3,
		},
		{Key: Key{Kind: Pool, Name: "servers"}, Token: "t5", Protocol: "http", Algorithm: "roundRobin"},
	}, read.Parts)
}
