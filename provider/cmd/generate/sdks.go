package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	pulumischema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/libvirt-native/pulumi-libvirt-native/provider"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/schema"
)

const (
	schemaFile = "schema.json"
	tool       = "pulumi-libvirt-native's generator"
	module     = "github.com/libvirt-native/pulumi-libvirt-native"
	summary    = "Manage libvirt/KVM virtual machines, networks and storage, with the least disruptive change."
)

type language struct {
	name     string
	dir      string
	options  string
	generate func(*pulumischema.Package) (map[string][]byte, error)
}

var languages = []language{
	{
		name: "go", dir: "sdk/go/libvirtnative",
		options: `{"importBasePath": "` + module + `/sdk/go/libvirtnative", "rootPackageName": "libvirtnative", "respectSchemaVersion": true}`,
		generate: func(pkg *pulumischema.Package) (map[string][]byte, error) {
			return gogen.GeneratePackage(tool, pkg, nil)
		},
	},
	{
		name: "nodejs", dir: "sdk/nodejs",
		options: `{"respectSchemaVersion": true}`,
		generate: func(pkg *pulumischema.Package) (map[string][]byte, error) {
			return nodejs.GeneratePackage(tool, pkg, nil, nil, false, nil)
		},
	},
	{
		name: "python", dir: "sdk/python",
		options: `{"respectSchemaVersion": true, "pyproject": {"enabled": true}}`,
		generate: func(pkg *pulumischema.Package) (map[string][]byte, error) {
			return python.GeneratePackage(tool, pkg, map[string][]byte{}, nil)
		},
	},
}

// generate returns every generated file of the repository at root.
func generate(root string) (files, error) {
	served, err := provider.New()
	if err != nil {
		return nil, err
	}
	spec, err := packageSpec(root, served)
	if err != nil {
		return nil, err
	}
	generated, err := schemaAndSDKs(spec)
	if err != nil {
		return nil, err
	}
	if err := addReference(generated, spec, served); err != nil {
		return nil, fmt.Errorf("generate %s: %w", referenceDir, err)
	}
	generated[changesPage], err = withEffectsTable(root, served.Resources)
	return generated, err
}

func packageSpec(root string, served infer.Provider) (pulumischema.PackageSpec, error) {
	docs, err := schema.ReadDocs(filepath.Join(root, "provider/resources"), filepath.Join(root, "provider/internal/*"))
	if err != nil {
		return pulumischema.PackageSpec{}, err
	}
	spec, err := schema.Infer(served, docs)
	spec.DisplayName, spec.Description, spec.License = "libvirt (native)", summary, "Apache-2.0"
	spec.Keywords = []string{"pulumi", "libvirt", "kvm", "qemu", "category/infrastructure", "kind/native"}
	spec.Language = map[string]pulumischema.RawMessage{}
	for _, lang := range languages {
		spec.Language[lang.name] = pulumischema.RawMessage(lang.options)
	}
	return spec, err
}

func schemaAndSDKs(spec pulumischema.PackageSpec) (files, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(spec); err != nil {
		return nil, fmt.Errorf("encode the schema: %w", err)
	}
	generated := files{schemaFile: encoded.Bytes()}
	for _, lang := range languages {
		if err := lang.addTo(generated, spec); err != nil {
			return nil, fmt.Errorf("generate the %s SDK: %w", lang.name, err)
		}
	}
	return generated, nil
}

// addTo generates one language's SDK. It binds the schema afresh, because each generator changes the package that it is
// given.
func (lang language) addTo(generated files, spec pulumischema.PackageSpec) error {
	pkg, diagnostics, err := pulumischema.BindSpec(spec, pulumischema.NewNullLoader(), pulumischema.ValidationOptions{})
	if err != nil {
		return err
	}
	if diagnostics.HasErrors() {
		return diagnostics
	}
	keepSignatures(pkg)
	sdk, err := lang.generate(pkg)
	for name, content := range sdk {
		generated[path.Join(lang.dir, name)] = append([]byte{}, content...)
	}
	return err
}

// keepSignatures keeps calls working that were written before functions had a host. Python takes arguments by position too,
// so host comes last. A first argument would break every call of getHost in Go, so the SDKs have it only on getNamedHost.
func keepSignatures(pkg *pulumischema.Package) {
	for _, function := range pkg.Functions {
		if strings.HasSuffix(function.Token, ":getHost") {
			function.Inputs = nil
			continue
		}
		for _, inputs := range []*pulumischema.ObjectType{function.Inputs, function.Inputs.InputShape} {
			if i := slices.IndexFunc(inputs.Properties, func(p *pulumischema.Property) bool { return p.Name == "host" }); i >= 0 {
				inputs.Properties = slices.Concat(inputs.Properties[:i], inputs.Properties[i+1:], inputs.Properties[i:i+1])
			}
		}
	}
}
