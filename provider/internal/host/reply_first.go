package host

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/digitalocean/go-libvirt/socket"
)

// replyFirst is a daemon's socket on which a download's reply comes before its data.
//
// libvirtd begins to send the data before it replies to the call. go-libvirt takes whichever packet comes first for the
// reply, and the real one for the end of the data. About one download in 200 on a busy host would be cut short with no
// error, or would hang its connection.
type replyFirst struct {
	net.Conn
	packets *bufio.Reader
	ready   bytes.Buffer
	// early holds, by serial, the data of downloads that have no reply yet. answered lists those that have.
	early    map[int32][]byte
	answered map[int32]bool
}

func newReplyFirst(daemon net.Conn) *replyFirst {
	return &replyFirst{Conn: daemon, packets: bufio.NewReader(daemon), early: map[int32][]byte{}, answered: map[int32]bool{}}
}

// Numbers of libvirt's remote protocol.
const (
	remoteProgram          = 0x20008086
	procStorageVolDownload = 209
	maxPacketBytes         = 32<<20 + 4
)

// packetHead is how every packet begins. Length counts the whole packet.
type packetHead struct {
	Length uint32
	socket.Header
}

func (r *replyFirst) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 {
		head, packet, err := r.readPacket()
		if err != nil {
			return 0, err
		}
		r.order(head.Header, packet)
	}
	return r.ready.Read(p)
}

func (r *replyFirst) readPacket() (head packetHead, packet []byte, _ error) {
	start, err := r.packets.Peek(binary.Size(head))
	if err != nil {
		return head, nil, err
	}
	if _, err := binary.Decode(start, binary.BigEndian, &head); err != nil {
		return head, nil, err
	}
	if head.Length < uint32(len(start)) || head.Length > maxPacketBytes {
		return head, nil, fmt.Errorf("the answer %q is not libvirt's", start)
	}
	packet = make([]byte, head.Length)
	_, err = io.ReadFull(r.packets, packet)
	return head, packet, err
}

// order makes a packet ready, unless it has overtaken its download's reply.
func (r *replyFirst) order(head socket.Header, packet []byte) {
	switch {
	case head.Program != remoteProgram || head.Procedure != procStorageVolDownload || r.answered[head.Serial]:
		r.ready.Write(packet)
	case head.Type == socket.Stream:
		r.early[head.Serial] = append(r.early[head.Serial], packet...)
	default:
		r.ready.Write(packet)
		if head.Status == socket.StatusOK {
			r.answered[head.Serial] = true
			r.ready.Write(r.early[head.Serial])
		}
		delete(r.early, head.Serial)
	}
}
