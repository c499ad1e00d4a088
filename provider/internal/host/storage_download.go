package host

import (
	"bytes"
	"context"

	"github.com/digitalocean/go-libvirt"
)

// ReadSmallVolume returns up to limit bytes of a volume. A buffer never stalls, so the stream can share a connection.
func (h *Host) ReadSmallVolume(ctx context.Context, volume libvirt.StorageVol, limit uint64) ([]byte, error) {
	content, err := Call(ctx, h, func(l *libvirt.Libvirt) ([]byte, error) {
		var content bytes.Buffer
		err := l.StorageVolDownload(volume, &content, 0, limit, 0)
		return content.Bytes(), err
	})
	if err != nil {
		return nil, storageError(err, "read volume", volume.Name)
	}
	return content, nil
}
