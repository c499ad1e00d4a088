package spec

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// SeedYAML is a YAML file of a seed, as it was typed.
type SeedYAML string

// Key returns the file as the guest gets it.
func (y SeedYAML) Key() string {
	text, _ := trimLeadingBlanks(string(y))
	return unixLines(text)
}

// UserData is user data or vendor data, as it was typed. Its first line tells cloud-init what it is.
type UserData string

// Key returns the file as the guest gets it.
func (u UserData) Key() string {
	text, _ := trimLeadingBlanks(string(u))
	// Indenting a string literal moves the header too, and the kernel finds #! only in the first column.
	if header := strings.TrimLeft(text, " \t"); strings.HasPrefix(header, "#") {
		return unixLines(header)
	}
	if isMIME(text) {
		return text
	}
	return unixLines(text)
}

// trimLeadingBlanks drops a byte-order mark and leading blank lines, and counts those lines.
func trimLeadingBlanks(typed string) (text string, dropped int) {
	content := strings.TrimLeft(typed, "\uFEFF \t\r\n")
	if content == "" {
		return "", 0
	}
	start := strings.LastIndexAny(typed[:len(typed)-len(content)], "\r\n") + 1
	return strings.TrimLeft(typed[start:], "\uFEFF"), strings.Count(typed[:start], "\n")
}

// unixLines converts line endings to line feeds, unless the first line already ends in one. In such a file a later
// carriage return is deliberate.
func unixLines(text string) string {
	end := strings.IndexAny(text, "\r\n")
	if end < 0 || text[end] == '\n' {
		return text
	}
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// lowercaseHead returns the start of a file in lower case, which is what cloud-init tells its kind by.
func lowercaseHead(text string) string { return strings.ToLower(text[:min(len(text), 4096)]) }

func isMIME(text string) bool { return strings.Contains(lowercaseHead(text), "mime-version:") }

// uncheckedHeaders start the kinds of user data that are not plain YAML. The last two are Cloudbase-Init's.
var uncheckedHeaders = []string{
	"#!", "#include", "#cloud-boothook", "#part-handler", "#cloud-config-jsonp", "## template:", "#ps1", "rem cmd",
}

// seedInput is an input that becomes a file of the seed.
type seedInput struct {
	property string
	typed    string
	text     string
	// lint gets the text, and the number of lines that were typed before it.
	lint func(text string, dropped int) (warnings []string, err error)
}

func (c SeedContent) inputs() []seedInput {
	return []seedInput{
		{property: "userData", typed: string(c.UserData), text: c.UserData.Key(), lint: lintUserData},
		{property: "metaData", typed: string(c.MetaData), text: c.MetaData.Key(), lint: lintMapping},
		{property: "networkConfig", typed: string(c.NetworkConfig), text: c.NetworkConfig.Key(), lint: lintNetworkConfig},
		{property: "vendorData", typed: string(c.VendorData), text: c.VendorData.Key(), lint: lintUserData},
	}
}

// Warnings lists what cloud-init would accept and then ignore. They never quote the content, which may be secret.
func (c SeedContent) Warnings() []string {
	var all []string
	for _, file := range c.inputs() {
		warnings, _ := file.check()
		for _, warning := range warnings {
			all = append(all, file.property+" "+warning)
		}
	}
	return all
}

func (f seedInput) check() (warnings []string, err error) {
	switch {
	case f.text == "" || !field.Known(f.typed):
		return nil, nil
	case len(f.typed) > maxSeedFile:
		return nil, fmt.Errorf("is larger than the limit of %s; put large files on a Volume, or have the guest download them",
			SizeOf(maxSeedFile))
	case strings.Contains(lowercaseHead(f.text), "\x00"):
		return nil, errors.New("has NUL bytes, as UTF-16 and compressed files do; give it as plain UTF-8 text")
	}
	_, dropped := trimLeadingBlanks(f.typed)
	return f.lint(f.text, dropped)
}

func lintUserData(text string, dropped int) ([]string, error) {
	header := lowercaseHead(text)
	for _, unchecked := range uncheckedHeaders {
		if strings.HasPrefix(header, unchecked) {
			return nil, nil
		}
	}
	switch {
	case strings.HasPrefix(header, "#cloud-config-archive"):
		_, err := parseYAML(text, dropped)
		return nil, err
	case strings.HasPrefix(header, "#cloud-config"):
		return lintMapping(text, dropped)
	case isMIME(text):
		return nil, nil
	default:
		return []string{`has no header that cloud-init knows, so cloud-init will ignore it; make its first line ` +
			`"#cloud-config", or "#!/bin/sh" for a script`}, nil
	}
}

func lintMapping(text string, dropped int) ([]string, error) {
	mapping, err := parseMapping(text, dropped)
	if err != nil {
		return nil, err
	}
	return repeatedKeys(mapping, dropped), nil
}

func lintNetworkConfig(text string, dropped int) ([]string, error) {
	mapping, err := parseMapping(text, dropped)
	if err != nil {
		return nil, err
	}
	warnings := repeatedKeys(mapping, dropped)
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if inner := mapping.Content[i+1]; mapping.Content[i].Value == "network" && inner.Kind == yaml.MappingNode {
			mapping = inner
			break
		}
	}
	version, _ := mappingValue(mapping, "version")
	if config, _ := mappingValue(mapping, "config"); version != "1" && version != "2" && config != "disabled" {
		warnings = append(warnings, `has no version that cloud-init knows, so the guest may get no network; `+
			`add "version: 2" for Netplan's layout, or "version: 1"`)
	}
	return warnings, nil
}
