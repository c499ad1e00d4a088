package host

import (
	"bytes"
	"context"
	"encoding/xml"
	"io"
	"path"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// Volume is one storage volume of a host.
type Volume struct {
	libvirt.StorageVol
	host *Host
}

// Volume finds a volume by key or path. The error is IsNotFound if no running pool has it.
func (h *Host) Volume(ctx context.Context, keyOrPath string) (Volume, error) {
	handle, err := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
		volume, err := l.StorageVolLookupByKey(keyOrPath)
		if IsNotFound(err) && path.IsAbs(keyOrPath) {
			return l.StorageVolLookupByPath(keyOrPath)
		}
		return volume, err
	})
	if !IsNotFound(err) || !path.IsAbs(keyOrPath) {
		return Volume{StorageVol: handle, host: h}, volumeError("look up", keyOrPath, err)
	}
	// The file may have been put in a pool's directory since libvirt last looked.
	pool, poolErr := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StoragePool, error) {
		return l.StoragePoolLookupByTargetPath(path.Dir(keyOrPath))
	})
	switch {
	case poolErr == nil:
		return Pool{StoragePool: pool, host: h}.Volume(ctx, path.Base(keyOrPath))
	case !IsNotFound(poolErr):
		err = poolErr
	}
	return Volume{}, volumeError("look up", keyOrPath, err)
}

// ListedVolume is Volume in one call, for a key that libvirt's lists already hold.
func (h *Host) ListedVolume(ctx context.Context, key string) (Volume, error) {
	handle, err := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) { return l.StorageVolLookupByKey(key) })
	return Volume{StorageVol: handle, host: h}, volumeError("look up", key, err)
}

// KnownFile returns a handle for the file at a path, in the pool of this name, without a call. libvirt goes by the pool and
// the file's name alone, so check the path in what it answers.
func (h *Host) KnownFile(poolName, file string) Volume {
	return Volume{StorageVol: libvirt.StorageVol{Pool: poolName, Name: path.Base(file), Key: file}, host: h}
}

// PoolVolume finds a volume by its pool and name. The error is IsNotFound if the pool or the volume is missing.
func (h *Host) PoolVolume(ctx context.Context, poolNameOrUUID, name string) (Volume, error) {
	pool, err := h.Pool(ctx, poolNameOrUUID)
	if err != nil {
		return Volume{}, err
	}
	return pool.Volume(ctx, name)
}

// Host is the host that the volume is on.
func (v Volume) Host() *Host { return v.host }

// Definition reads the volume's path, format, capacity (in bytes) and backing store.
func (v Volume) Definition(ctx context.Context) (*libvirtxml.StorageVolume, error) {
	doc, err := call(ctx, v.host, func(l *libvirt.Libvirt) (string, error) { return l.StorageVolGetXMLDesc(v.StorageVol, 0) })
	def := &libvirtxml.StorageVolume{}
	if err == nil {
		err = def.Unmarshal(doc)
	}
	return def, volumeError("read", v.Name, err)
}

// Path returns the volume's path on the host. Unlike Definition, it does not make libvirt open the volume.
func (v Volume) Path(ctx context.Context) (string, error) {
	hostPath, err := call(ctx, v.host, func(l *libvirt.Libvirt) (string, error) { return l.StorageVolGetPath(v.StorageVol) })
	return hostPath, volumeError("read the path of", v.Name, err)
}

// Grow resizes a volume that no running domain has open. libvirt refuses to shrink it.
func (v Volume) Grow(ctx context.Context, bytes uint64) error {
	err := v.host.doSlow(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolResize(v.StorageVol, bytes, 0) })
	return volumeError("grow", v.Name, err)
}

// Delete deletes the volume, whoever uses it. One that is gone counts as deleted.
func (v Volume) Delete(ctx context.Context) error {
	err := v.host.doSlow(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolDelete(v.StorageVol, 0) })
	return volumeError("delete", v.Name, IgnoreNotFound(err))
}

// ReadAt returns up to limit bytes of the volume's file. They go into memory, which never stalls, so the stream can
// share a connection.
func (v Volume) ReadAt(ctx context.Context, offset, limit uint64) ([]byte, error) {
	content, err := call(ctx, v.host, func(l *libvirt.Libvirt) ([]byte, error) { return v.download(l, offset, limit) })
	return content, volumeError("read", v.Name, err)
}

func (v Volume) download(l *libvirt.Libvirt, offset, limit uint64) ([]byte, error) {
	var content bytes.Buffer
	err := l.StorageVolDownload(v.StorageVol, &content, offset, limit, 0)
	return content.Bytes(), err
}

// Download writes all the bytes of the volume's file. Read what it wrote only if it succeeds.
func (v Volume) Download(ctx context.Context, to io.Writer) error {
	return volumeError("read", v.Name, v.host.stream(ctx, func(l *libvirt.Libvirt) error {
		return l.StorageVolDownload(v.StorageVol, to, 0, 0, 0)
	}))
}

// Open is Download for a reader. End ctx too once it is closed.
func (v Volume) Open(ctx context.Context) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(v.Download(ctx, writer)) }()
	return reader
}

// VolumeTimes says when a volume's file, and its backing file, were last changed in any way. They count from the epoch, and
// are zero where libvirt does not show them.
type VolumeTimes struct{ Own, Backing time.Duration }

// Times reads the volume's times, which libvirtxml does not model for a backing file.
func (v Volume) Times(ctx context.Context) (times VolumeTimes, _ error) {
	var stamps struct {
		Own     string `xml:"target>timestamps>ctime"`
		Backing string `xml:"backingStore>timestamps>ctime"`
	}
	doc, err := call(ctx, v.host, func(l *libvirt.Libvirt) (string, error) { return l.StorageVolGetXMLDesc(v.StorageVol, 0) })
	if err == nil {
		err = xml.Unmarshal([]byte(doc), &stamps)
	}
	times.Own, _ = time.ParseDuration(stamps.Own + "s")
	times.Backing, _ = time.ParseDuration(stamps.Backing + "s")
	return times, volumeError("read", v.Name, err)
}
