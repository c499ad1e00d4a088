package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestSeedsAddOnlyTheScriptsThatTheyNeed(t *testing.T) {
	const agent, vendor = "#cloud-config\npackages: [vim, qemu-guest-agent]\n", "#cloud-config\nmotd: \"é\\t\"\n\n\n"
	for name, c := range map[string]struct {
		user, vendor UserData
		account      UserName
		// parts are the starts of the archive's parts, or nil if the vendor data stays as it is.
		parts []string
	}{
		"nothing":                   {user: "#cloud-config\npackages: [qemu-guest-agent-doc]\n", vendor: vendor},
		"the agent":                 {user: agent, parts: []string{startAgent}},
		"a version, with CRLF":      {user: "#cloud-config\r\npackages:\r\n- [qemu-guest-agent, '1:7.2']\r\n", parts: []string{startAgent}},
		"an alias":                  {user: "#cloud-config\nx: &p [qemu-guest-agent]\npackages: *p\n", parts: []string{startAgent}},
		"the agent in vendor data":  {vendor: agent, parts: []string{agent, startAgent}},
		"beside other vendor data":  {user: agent, vendor: vendor, parts: []string{vendor, startAgent}},
		"the name in a script":      {user: "#!/bin/sh\npackages: [qemu-guest-agent]\n"},
		"vendor data of other kind": {user: agent, vendor: "#include\nhttp://example.com/\n"},
		"an account":                {account: "admin", vendor: vendor, parts: []string{vendor, "#cloud-boothook\n", "#!/bin/sh\nuser='admin'"}},
		"users of the user's own":   {account: "admin", vendor: vendor, user: "#cloud-config\nusers: [bob]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			files, err := CloudInitDiskArgs{SeedContent: SeedContent{UserData: c.user, VendorData: c.vendor}, Account: c.account}.Files()
			require.NoError(t, err)
			if c.parts == nil {
				assert.Equal(t, string(c.vendor), files["vendor-data"])
				return
			}
			require.True(t, strings.HasPrefix(files["vendor-data"], "#cloud-config-archive\n"))
			var parts []string
			require.NoError(t, yaml.Unmarshal([]byte(files["vendor-data"]), &parts))
			require.Len(t, parts, len(c.parts))
			for i, start := range c.parts {
				assert.True(t, strings.HasPrefix(parts[i], start), parts[i])
			}
		})
	}
}
