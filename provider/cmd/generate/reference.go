package main

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	pulumischema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

const (
	referenceDir = "docs/reference"
	pageHeader   = "<!-- make generate writes this page. Edit the doc comments, or provider/cmd/generate/examples.yaml. -->\n"
	indexIntro   = `# Reference

An input's effect says what changing it does: none, live, restart or replace. [changes.md](../changes.md) explains them,
and says what decides where two are listed. Names are those of YAML and TypeScript; Python has them in snake_case.
The examples are parts of one YAML program, so a ` + "`${name}`" + ` may be declared on another page.
`
)

//go:embed examples.yaml
var examples string

// importIDs has a sample ID for each resource's import command.
var importIDs = map[string]string{
	"Pool": "default", "Volume": "default/web.qcow2", "CloudInitDisk": "default/web-init.iso", "IgnitionDisk": "default/web.ign",
	"Network": "default", "NetworkFilter": "no-telnet", "Domain": "web", "Snapshot": "web/before-upgrade", "Secret": "ceph/libvirt",
	"VolumeAttachment": "web/vdb", "DhcpReservation": "default/192.168.122.50", "DnsRecord": "default/192.168.122.60",
	"guest:File": "web/etc/motd", "guest:AuthorizedKeys": "web/admin",
	"lb:LoadBalancer": "front", "lb:Pool": "front/servers", "lb:Listener": "front/http",
	"lb:Member": "front/servers/web1", "lb:Monitor": "front/servers/health",
}

// neverImported lists the resources that stand for something done, and not for an object.
var neverImported = []string{"Backup", "Placement", "guest:Command", "guest:FileSystem"}

// reference writes docs/reference from the schema.
type reference struct {
	spec    pulumischema.PackageSpec
	effects map[string]effectsByPath // by the short name of a resource or a component
	errs    []error
}

func addReference(generated files, spec pulumischema.PackageSpec, served infer.Provider) error {
	r := &reference{spec: spec, effects: inputEffectsOf(served)}
	index := pageHeader + indexIntro
	add := func(token, description, body string) {
		name := shortName(token)
		generated[path.Join(referenceDir, pageName(name))] = []byte(pageHeader + "# " + name + "\n\n" + body)
		index += fmt.Sprintf("| [%s](%s) | %s |\n", name, pageName(name), firstSentence(description))
	}
	index += "\n## Resources\n\n| Resource | Description |\n|---|---|\n"
	for _, token := range slices.Sorted(maps.Keys(spec.Resources)) {
		add(token, spec.Resources[token].Description, r.resourcePage(token))
	}
	index += "\n## Functions\n\n| Function | Description |\n|---|---|\n"
	for _, token := range slices.Sorted(maps.Keys(spec.Functions)) {
		add(token, spec.Functions[token].Description, r.functionPage(token))
	}
	index += "\n## Config\n\nSet these as `" + spec.Name + ":NAME`, or as inputs of an explicit provider.\n" +
		r.tables(section{heading: "Setting", properties: spec.Config.Variables})
	generated[path.Join(referenceDir, "README.md")] = []byte(index)
	return errors.Join(r.errs...)
}

func (r *reference) resourcePage(token string) string {
	name, resource := shortName(token), r.spec.Resources[token]
	about, importing, _ := strings.Cut(resource.Description, " Import ")
	page := about + "\n" + r.example("resources", "type", name) + "\n## Inputs\n" +
		r.tables(section{heading: "Input", properties: resource.InputProperties, required: resource.RequiredInputs, effects: r.effects[name]})
	added := r.tables(section{heading: "Output", properties: without(resource.Properties, resource.InputProperties)})
	if resource.IsComponent {
		return page + "\n## Outputs\n" + added +
			"\n## Import\n\nA component cannot be imported. Import a VM's Volume, CloudInitDisk and Domain instead.\n"
	}
	page += "\n## Outputs\n\n`id` and every input are outputs.\n" + added
	if slices.Contains(neverImported, name) {
		return page + "\n## Import\n\nIt cannot be imported.\n"
	}
	if importing == "" || importIDs[name] == "" {
		r.errs = append(r.errs, fmt.Errorf(`%s needs a last sentence that begins "Import", and an entry in importIDs`, name))
	}
	return page + fmt.Sprintf("\n## Import\n\nImport %s\n\n```sh\npulumi import %s example %s\n```\n", importing, token, importIDs[name])
}

func (r *reference) functionPage(token string) string {
	name, function := shortName(token), r.spec.Functions[token]
	page := function.Description + " It connects to libvirt, also in a preview.\n" + r.example("variables", "function", name)
	if function.Inputs != nil {
		page += "\n## Inputs\n" + r.tables(section{heading: "Input", properties: function.Inputs.Properties, required: function.Inputs.Required})
	}
	page += "\n## Outputs\n"
	outputs, kind := function.Outputs.Properties, strings.TrimPrefix(name, "get")
	if resource, describesOne := r.spec.Resources[r.spec.Name+":index:"+kind]; describesOne {
		page += fmt.Sprintf("\nThe inputs and outputs of a [%s](%s), as far as libvirt knows them, and:\n", kind, pageName(kind))
		outputs = without(outputs, resource.Properties)
	}
	return page + r.tables(section{heading: "Output", properties: outputs})
}

// example finds the first paragraph of examples.yaml that uses the resource or the function.
func (r *reference) example(parent, key, name string) string {
	for paragraph := range strings.SplitSeq(examples, "\n\n") {
		if _, entries, isFirst := strings.Cut(paragraph, parent+":\n"); isFirst {
			paragraph = entries
		}
		paragraph = strings.TrimSuffix(paragraph, "\n") + "\n"
		if strings.Contains(paragraph, fmt.Sprintf(" %s: %s:%s\n", key, r.spec.Name, name)) {
			return "\n## Example\n\n```yaml\n" + parent + ":\n" + paragraph + "```\n"
		}
	}
	r.errs = append(r.errs, fmt.Errorf("%s has no entry in provider/cmd/generate/examples.yaml", name))
	return ""
}

// shortName turns a token into a name such as Domain or lb:Pool.
func shortName(token string) string {
	_, name, _ := strings.Cut(token, ":")
	return strings.TrimPrefix(name, "index:")
}

func pageName(name string) string { return strings.ReplaceAll(name, ":", "-") + ".md" }

func firstSentence(description string) string {
	paragraph, _, _ := strings.Cut(description, "\n")
	sentence, _, _ := strings.Cut(paragraph, ". ")
	return strings.TrimSuffix(sentence, ".")
}

func without(all, some properties) properties {
	rest := maps.Clone(all)
	maps.DeleteFunc(rest, func(name string, _ pulumischema.PropertySpec) bool {
		_, found := some[name]
		return found
	})
	return rest
}
