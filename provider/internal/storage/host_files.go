package storage

import (
	"bytes"
	"context"
	"fmt"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Directory gives access to the small files that libvirt keeps for a domain outside any pool, such as its UEFI variables.
// libvirt reads and writes files only as volumes, so each method makes the directory a pool for a moment.
type Directory struct {
	Host *host.Host
	Path string
	// Token names the pool, so that RemoveDirectoryPool finds one that an interrupted run has left.
	Token string
}

// largestHostFile bounds what is held in memory. The UEFI variables of an ARM guest take 64 MiB.
const largestHostFile = 128 << 20

func directoryPoolUUID(token string) string {
	return uuid.NewSHA1(uuid.Nil, []byte("pool "+token)).String()
}

// RemoveDirectoryPool undefines the pool that a Directory with this token has defined, if it is there. The files stay.
func RemoveDirectoryPool(ctx context.Context, h *host.Host, token string) error {
	pool, err := h.Pool(ctx, directoryPoolUUID(token))
	if err == nil {
		err = pool.Stop(ctx)
	}
	if err == nil {
		err = pool.Undefine(ctx)
	}
	return host.IgnoreNotFound(err)
}

// withPool calls use with a stopped pool that has this path.
func (d Directory) withPool(ctx context.Context, target string, use func(host.Pool) error) error {
	id := directoryPoolUUID(d.Token)
	pool, err := d.Host.DefinePool(ctx, &libvirtxml.StoragePool{
		Type: string(spec.PoolDir), Name: "pulumi-files-" + id[:8], UUID: id, Target: &libvirtxml.StoragePoolTarget{Path: target},
	})
	if err == nil {
		err = use(pool)
	}
	if err == nil {
		err = RemoveDirectoryPool(ctx, d.Host, d.Token)
	}
	if err != nil {
		return fmt.Errorf("work in the directory %s: %w", d.Path, err)
	}
	return nil
}

// withFiles calls use with the directory's files by name, unless there is no such directory. The dot keeps the path from being
// that of another pool, such as the one that virt-manager makes for UEFI variables.
func (d Directory) withFiles(ctx context.Context, use func(host.Pool, map[string]host.Volume) error) error {
	return d.withPool(ctx, d.Path+"/.", func(pool host.Pool) error {
		if err := pool.Start(ctx); host.HasCode(err, host.CodeSystemError) {
			return nil
		} else if err != nil {
			return err
		}
		volumes, err := pool.Volumes(ctx)
		if err != nil {
			return err
		}
		files := map[string]host.Volume{}
		for _, volume := range volumes {
			files[volume.Name] = volume
		}
		return use(pool, files)
	})
}

// Read returns the content of the files that wanted accepts, by name.
func (d Directory) Read(ctx context.Context, wanted func(name string) bool) (map[string][]byte, error) {
	contents := map[string][]byte{}
	return contents, d.withFiles(ctx, func(_ host.Pool, files map[string]host.Volume) (err error) {
		for name, file := range files {
			if !wanted(name) {
				continue
			}
			if contents[name], err = file.ReadAt(ctx, 0, largestHostFile+1); err != nil {
				return err
			}
			if len(contents[name]) > largestHostFile {
				return fmt.Errorf("%s has more than %s", name, spec.SizeOf(largestHostFile))
			}
		}
		return nil
	})
}

// Write makes the directory if it is missing, and new files in it. libvirt gives them to their user when the VM starts.
func (d Directory) Write(ctx context.Context, contents map[string][]byte) error {
	var written bool
	write := func(pool host.Pool, _ map[string]host.Volume) error {
		written = true
		for name, content := range contents {
			file := virtxml.VolumeFile{Name: spec.Name(name), Format: spec.FormatRaw, Capacity: uint64(len(content))}
			volume, err := pool.CreateVolume(ctx, virtxml.Volume(file), nil)
			if err != nil {
				return err
			}
			if err := volume.Upload(ctx, bytes.NewReader(content)); err != nil {
				return err
			}
		}
		return nil
	}
	if err := d.withFiles(ctx, write); err != nil || written {
		return err
	}
	return d.withPool(ctx, d.Path, func(pool host.Pool) error {
		if err := pool.MakeDirectory(ctx); err != nil {
			return err
		}
		if err := pool.Start(ctx); err != nil {
			return err
		}
		return write(pool, nil)
	})
}

// Delete deletes the files that unwanted accepts.
func (d Directory) Delete(ctx context.Context, unwanted func(name string) bool) error {
	return d.withFiles(ctx, func(_ host.Pool, files map[string]host.Volume) error {
		for name, file := range files {
			if !unwanted(name) {
				continue
			}
			if err := file.Delete(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// RemoveIfEmpty removes the directory, if it is there and holds nothing.
func (d Directory) RemoveIfEmpty(ctx context.Context) error {
	return d.withPool(ctx, d.Path, func(pool host.Pool) error {
		if err := pool.DeleteStorage(ctx); !host.IsRefusal(err) {
			return err
		}
		return nil
	})
}
