package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestSeedsAsPeopleTypeThem(t *testing.T) {
	contentOf := func(userData string, retype func(string) string) SeedContent {
		return SeedContent{
			UserData: UserData(retype(userData)), VendorData: UserData(retype(userData)),
			MetaData: SeedYAML(retype("instance-id: a\n")), NetworkConfig: SeedYAML(retype("  version: 2\n  ethernets: {}\n")),
		}
	}
	for _, userData := range []string{"#cloud-config\nruncmd:\n  - |\n    true\n", "#!/bin/sh\necho a: b: c\n"} {
		clean := contentOf(userData, strings.Clone)
		want, err := clean.Files()
		require.NoError(t, err)
		assert.Equal(t, userData, want["user-data"])
		assert.Equal(t, string(clean.NetworkConfig), want["network-config"])
		for name, retype := range map[string]func(string) string{
			"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
			"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
			"BOM":         func(s string) string { return "\uFEFF" + s },
			"blank lines": func(s string) string { return "\n \t\n" + s },
			"all":         func(s string) string { return "\uFEFF\r\n" + strings.ReplaceAll(s, "\n", "\r\n") },
		} {
			typed := contentOf(userData, retype)
			got, err := typed.Files()
			require.NoError(t, err, name)
			assert.Equal(t, want, got, name)
			assert.Equal(t, clean.Hash(), typed.Hash(), name)
			assert.Empty(t, field.Validate(typed, nil), name)
			assert.Empty(t, typed.Warnings(), name)
		}
	}
	assert.Equal(t, "#!/bin/sh\n  true", UserData("\n  #!/bin/sh\n  true").Key())
}

func TestOtherUserDataPassesThrough(t *testing.T) {
	for _, text := range []UserData{
		"#!/bin/sh\nprintf 'a\r\n'\n",
		"Content-Type: multipart/mixed; boundary=b\r\nMIME-Version: 1.0\r\n\r\n--b\r\n\r\na: b: c\r\n--b--\r\n",
		"## template: jinja\n#cloud-config\n{% if a %}\n", "#include\nfile:///a", "#cloud-config-archive\n- content: a",
		"#cloud-config", "#cloud-config\n---\na: &a {b: !!binary YQ==}\nc: {<<: *a}\n",
	} {
		content := SeedContent{UserData: text}
		assert.Equal(t, string(text), text.Key())
		assert.Empty(t, field.Validate(content, nil), text)
		assert.Empty(t, content.Warnings(), text)
	}
}

func TestSeedMistakesGiveTheLineButNoContent(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: hunter2: c\nd: 1":           "near line 5",
		"a:\n  - 1\n  - 2\n hunter2: 1\nd: 1": "near line 7",
		"a:\n\thunter2: 1":                    "near line 5",
		"a: 1\nb: \"hunter2\nc: 1\nd: 1":      "near line 5",
		"a: 1\nb: *hunter2\nc: 1":             "near line 5",
		"a: 1\nb: hunter2\x01\nc: 1":          "near line 5",
		"a: !hunter2":                         `starts with "!" at line 4`,
		"a: 1\n---\nb: hunter2":               `"---" at line 5`,
		"- hunter2":                           "not a mapping at line 4",
		"h\x00u\x00":                          "UTF-16",
		strings.Repeat("#", maxSeedFile):      "limit of 16MiB",
	} {
		text = "\n\n#cloud-config\n" + text
		content := SeedContent{UserData: UserData(text), VendorData: UserData(text), MetaData: SeedYAML(text), NetworkConfig: SeedYAML(text)}
		failures := field.Validate(content, nil)
		require.Len(t, failures, 4, want)
		for _, failure := range failures {
			assert.Contains(t, failure.Reason, want)
			assert.NotContains(t, failure.Reason, "hunter2")
		}
	}
}

func TestSeedWarnings(t *testing.T) {
	for want, content := range map[string]SeedContent{
		"userData has no header":                       {UserData: "password: hunter2"},
		"vendorData has no header":                     {VendorData: "# cloud-config\npassword: hunter2"},
		"userData repeats at line 4 the key of line 2": {UserData: "#cloud-config\nhunter2: 1\nb: 1\nhunter2: 2"},
		"networkConfig has no version":                 {NetworkConfig: "network: {ethernets: {hunter2: {}}}"},
	} {
		warnings := content.Warnings()
		require.Len(t, warnings, 1, want)
		assert.Contains(t, warnings[0], want)
		assert.NotContains(t, warnings[0], "hunter2")
	}
	assert.Empty(t, SeedContent{UserData: field.UnknownString, NetworkConfig: "network: {config: disabled}"}.Warnings())
}
