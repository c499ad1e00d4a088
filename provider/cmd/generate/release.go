package main

import (
	"fmt"
	"path/filepath"

	"github.com/blang/semver"

	"github.com/libvirt-native/pulumi-libvirt-native/provider"
)

// release is what a release build adds to the schema and the SDKs. The committed ones name no download URL,
// because the source cannot know which repository it will be released from.
type release struct {
	dir         string
	version     string
	downloadURL string
}

// generate returns the schema and the SDKs of the repository at root, with paths below the release's directory.
func (r release) generate(root string) (files, error) {
	served, err := provider.New()
	if err != nil {
		return nil, err
	}
	if served.Version, err = semver.Parse(r.version); err != nil {
		return nil, fmt.Errorf("the version %q must be like 1.2.3 or 1.2.3-rc.1, with no leading v: %w", r.version, err)
	}
	spec, err := packageSpec(root, served)
	if err != nil {
		return nil, err
	}
	spec.PluginDownloadURL = r.downloadURL
	generated, err := schemaAndSDKs(spec)
	inDir := files{}
	for path, content := range generated {
		inDir[filepath.Join(r.dir, path)] = content
	}
	return inDir, err
}

func (r release) write() error {
	generated, err := r.generate(".")
	if err != nil {
		return err
	}
	return write(generated)
}
