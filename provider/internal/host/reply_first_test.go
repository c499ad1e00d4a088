package host

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/digitalocean/go-libvirt/socket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// packetsNamed encodes packets such as "reply1" and "data2", whose digit is their serial.
func packetsNamed(t *testing.T, names string) (wire []byte) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		head := packetHead{Header: socket.Header{
			Program: remoteProgram, Procedure: procStorageVolDownload, Type: socket.Reply, Serial: int32(name[len(name)-1] - '0'),
		}}
		switch name[:len(name)-1] {
		case "data", "end":
			head.Type, head.Status = socket.Stream, socket.StatusContinue
		case "refusal":
			head.Status = socket.StatusError
		case "upload":
			head.Type, head.Procedure = socket.Stream, procStorageVolDownload-1
		}
		head.Length = uint32(binary.Size(head) + len(name))
		encoded, err := binary.Append(wire, binary.BigEndian, head)
		require.NoError(t, err)
		wire = slices.Concat(encoded, []byte(name))
	}
	return wire
}

func readInOrder(sent []byte) ([]byte, error) {
	ours, daemon := net.Pipe()
	defer ours.Close()
	go func() {
		_, _ = daemon.Write(sent)
		daemon.Close()
	}()
	return io.ReadAll(newReplyFirst(ours))
}

func TestADownloadsReplyComesBeforeItsData(t *testing.T) {
	for sent, want := range map[string]string{
		"reply1 data1 end1":              "reply1 data1 end1",
		"data1 reply1 end1":              "reply1 data1 end1",
		"data1 end1 reply2 data2 reply1": "reply2 data2 reply1 data1 end1",
		"data1 refusal1":                 "refusal1",
		"upload1":                        "upload1",
	} {
		got, err := readInOrder(packetsNamed(t, sent))
		require.NoError(t, err, sent)
		assert.Equal(t, packetsNamed(t, want), got, sent)
	}
	_, err := readInOrder([]byte("Welcome to this host, which greets every login"))
	assert.ErrorContains(t, err, "is not libvirt's")
}

func TestManyDownloadsAtOnceAreWhole(t *testing.T) {
	l, name := lab.Require(t), lab.UniqueName("downloads")
	l.Virsh(t, "pool-create-as", name, "dir", "--target", lab.PoolPath(), "--build")
	t.Cleanup(func() { l.Virsh(t, "vol-delete disk "+name+"; pool-destroy "+name) })
	pool, err := openHost(t, l.URI).Pool(t.Context(), name)
	require.NoError(t, err)
	volume, err := pool.CreateVolume(t.Context(), &libvirtxml.StorageVolume{Name: "disk", Capacity: &libvirtxml.StorageVolumeSize{}}, nil)
	require.NoError(t, err)
	content := []byte("content")
	require.NoError(t, volume.Upload(t.Context(), bytes.NewReader(content)))

	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for range 300 {
				read, err := volume.ReadAt(t.Context(), 0, 100)
				if !assert.NoError(t, err) || !assert.Equal(t, content, read) {
					return
				}
			}
		})
	}
	readers.Wait()
}
