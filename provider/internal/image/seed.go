package image

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const (
	// seedLabel is the volume label that cloud-init's NoCloud source looks for.
	seedLabel  = "cidata"
	sectorSize = 2048
	// seedPadding follows the last file, as in mkisofs's output: readers that read ahead reject a shorter image.
	seedPadding = 16 * sectorSize
)

// BuildSeed returns an ISO labelled cidata that holds files, by name. An empty file is stored as one newline: the
// library gives a file of no length the sector of whatever follows it, and other readers then reject the image.
//
// The ISO library takes its input from a directory, and user data is often secret. So the library lays out files
// of the right lengths that hold only zeros, and the contents are put in their places in memory.
func BuildSeed(files map[string]string) (iso []byte, err error) {
	files = maps.Clone(files)
	for name, content := range files {
		files[name] = cmp.Or(content, "\n")
	}
	dir, err := os.MkdirTemp("", "libvirt-seed-")
	if err != nil {
		return nil, fmt.Errorf("build the seed: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	blank, err := os.CreateTemp(dir, "iso")
	if err != nil {
		return nil, fmt.Errorf("build the seed: %w", err)
	}
	defer func() { err = errors.Join(err, blank.Close()) }()

	if err := layOut(blank, filepath.Join(dir, "files"), files); err != nil {
		return nil, fmt.Errorf("lay out the seed: %w", err)
	}
	if iso, err = fillIn(blank, files); err != nil {
		return nil, fmt.Errorf("fill in the seed: %w", err)
	}
	return iso, nil
}

func layOut(blank *os.File, workspace string, files map[string]string) error {
	if err := os.Mkdir(workspace, 0o700); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(workspace, name), make([]byte, len(content)), 0o600); err != nil {
			return err
		}
	}
	filesystem, err := iso9660.Create(file.New(blank, false), 0, 0, sectorSize, workspace)
	if err != nil {
		return err
	}
	return filesystem.Finalize(iso9660.FinalizeOptions{RockRidge: true, Joliet: true, VolumeIdentifier: seedLabel})
}

func fillIn(blank *os.File, files map[string]string) ([]byte, error) {
	iso, err := os.ReadFile(blank.Name())
	if err != nil {
		return nil, err
	}
	filesystem, err := iso9660.Read(file.New(blank, true), int64(len(iso)), 0, sectorSize)
	if err != nil {
		return nil, err
	}
	iso = append(iso, make([]byte, seedPadding+(sectorSize-len(iso)%sectorSize)%sectorSize)...)
	for name, content := range files {
		entry, err := filesystem.OpenFile(name, os.O_RDONLY)
		if err != nil {
			return nil, err
		}
		placed, ok := entry.(*iso9660.File)
		if !ok {
			return nil, fmt.Errorf("%s has no place in the image", name)
		}
		copy(iso[int(placed.Location())*sectorSize:], content)
	}
	return iso, nil
}
