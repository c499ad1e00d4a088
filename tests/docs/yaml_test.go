package docs

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

type yamlProgram struct {
	Resources map[string]props
	Variables props
}

// parseBlock takes a block that is part of a Pulumi.yaml, or some inputs of a Domain.
func parseBlock(t *testing.T, block codeBlock) (parsed yamlProgram) {
	t.Helper()
	var top props
	require.NoError(t, yaml.Unmarshal([]byte(block.text), &top), block.name())
	projectKeys := []string{"resources", "variables", "runtime", "plugins", "packages"}
	if !slices.ContainsFunc(projectKeys, func(key string) bool { return top[key] != nil }) {
		return yamlProgram{Resources: map[string]props{"inputs": {"type": harness.TypeToken("Domain"), "properties": top}}}
	}
	require.NoError(t, yaml.Unmarshal([]byte(block.text), &parsed), block.name())
	return parsed
}

// add merges a block in. Any block may use the reference's names; its own get a prefix, so that they cannot clash.
func (p yamlProgram) add(t *testing.T, block codeBlock) {
	t.Helper()
	prefix := block.name() + "-"
	if strings.HasPrefix(block.page, "docs/reference/") {
		prefix = ""
	}
	own := parseBlock(t, block)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(own.Resources)), maps.Keys(own.Variables)) {
		block.text = strings.NewReplacer("${"+name+".", "${"+prefix+name+".", "${"+name+"}", "${"+prefix+name+"}").Replace(block.text)
	}
	own = parseBlock(t, block)
	for name, declared := range own.Resources {
		require.NotContains(t, p.Resources, prefix+name)
		p.Resources[prefix+name] = declared
	}
	for name, value := range own.Variables {
		p.Variables[prefix+name] = value
	}
}

// All blocks are one program, since the engine's start is most of a preview's cost.
func TestDocsYAMLPreviews(t *testing.T) {
	t.Parallel()
	// The functions' examples look up these fixed names, so they need a lab of their own.
	site := harness.NewStackOn(t, lab.Start(t))
	site.Set("pool", "Pool", props{"name": "default"})
	site.Set("base", "Volume", props{"name": "base.qcow2", "pool": "${pool.name}", "size": "1MiB"})
	site.Set("net", "Network", props{"name": "default", "addresses": list{"192.168.122.0/24"}})
	site.Set("vm", "Domain", props{"name": "database", "running": false})
	site.Up()

	all := yamlProgram{Resources: map[string]props{}, Variables: props{"cephKey": "ZXhhbXBsZQ==", "vncPassword": "example"}}
	for _, block := range codeBlocks(t, "yaml") {
		all.add(t, block)
	}
	for _, declared := range all.Resources {
		if declared["type"] == harness.TypeToken("Provider") {
			declared["properties"] = props{"uri": site.Lab.URI} // No test may be pointed at a host that the docs make up.
		}
	}
	project, err := yaml.Marshal(props{
		"name": harness.ProjectName, "runtime": "yaml", "resources": all.Resources, "variables": all.Variables,
		"plugins": props{"providers": list{props{"name": harness.PackageName, "path": filepath.Join(site.Lab.Root, "bin")}}},
		"outputs": props{"state": "${databaseState}"},
	})
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), project, 0o600))
	s := harness.NewProjectStack(t, site.Lab, harness.ProjectName, dir)
	s.SetConfig("libvirt-native:hosts", fmt.Sprintf(`{"east": {"uri": %[1]q}}`, site.Lab.URI))

	planned := s.Preview()
	for name := range all.Resources {
		assert.Equal(t, "create", planned.Ops[name], name)
	}
	assert.Contains(t, planned.Text, `"shutoff"`, "the functions ran")
	assert.Empty(t, planned.Warnings)
}
