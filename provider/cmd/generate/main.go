// Command generate writes schema.json, the SDKs and docs/reference from the provider's Go structs. Run it in the repository's root.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// files maps paths, relative to the repository's root, to their content.
type files map[string][]byte

func main() {
	schemaOnly := flag.Bool("schema-only", false, "write schema.json alone")
	var stamped release
	flag.StringVar(&stamped.dir, "release", "", "write a release's schema and SDKs to this directory instead")
	flag.StringVar(&stamped.version, "version", "", "the release's version")
	flag.StringVar(&stamped.downloadURL, "download-url", "", "where Pulumi finds the release's plugin")
	flag.Parse()
	var err error
	if stamped.dir != "" {
		err = stamped.write()
	} else {
		err = run(*schemaOnly)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func run(schemaOnly bool) error {
	generated, err := generate(".")
	if err != nil {
		return err
	}
	if schemaOnly {
		return write(files{schemaFile: generated[schemaFile]})
	}
	obsolete, err := obsoleteFiles(".", generated)
	if err != nil {
		return err
	}
	for _, path := range obsolete {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return write(generated)
}

func write(generated files) error {
	for path, content := range generated {
		if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// obsoleteFiles lists the files in the SDKs' and the reference's directories that are no longer generated.
func obsoleteFiles(root string, generated files) ([]string, error) {
	var obsolete []string
	dirs := []string{referenceDir}
	for _, lang := range languages {
		dirs = append(dirs, lang.dir)
	}
	for _, dir := range dirs {
		err := fs.WalkDir(os.DirFS(root), dir, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case os.IsNotExist(err):
				return nil
			case err != nil:
				return err
			case entry.IsDir() && isBuildOutput(entry.Name()):
				return fs.SkipDir
			case entry.Type().IsRegular() && generated[path] == nil:
				obsolete = append(obsolete, path)
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", dir, err)
		}
	}
	return obsolete, nil
}

func isBuildOutput(dir string) bool {
	return dir == "node_modules" || dir == "bin" || dir == "build" || dir == "__pycache__" || filepath.Ext(dir) == ".egg-info"
}
