package spec

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// This file holds the scripts that a seed adds to its vendor data, where cloud-init alone leaves a guest unusable. They
// are no part of the seed's hash, so a seed that was made without them shows no change.

const agentPackage = "qemu-guest-agent"

// startAgent runs after cloud-init has installed the packages. Debian's and Ubuntu's package waits for a udev event,
// which comes only at the next boot.
const startAgent = `#!/bin/sh
if command -v systemctl >/dev/null; then
  systemctl start qemu-guest-agent
else
  rc-update add qemu-guest-agent && rc-service qemu-guest-agent start
fi
exit 0
`

// joinExistingGroup runs before cloud-init makes the account. useradd fails if a group already has the account's name, as
// "admin" has on Ubuntu. cloud-init gives an account that exists its keys and sudo all the same.
const joinExistingGroup = `#cloud-boothook
#!/bin/sh
user='%s'
if getent group "$user" >/dev/null && ! getent passwd "$user" >/dev/null; then
  useradd --create-home --gid "$user" --shell /bin/bash "$user"
fi
exit 0
`

// fitAccount runs after cloud-init has made the account. Alpine has no bash, has doas in place of sudo, and has an sshd
// that refuses even a key if the password is locked with "!". "*" allows no password either.
const fitAccount = `#!/bin/sh
user='%s'
case $(getent passwd "$user") in
*:/bin/bash) [ -x /bin/bash ] || usermod --shell /bin/sh --password '*' "$user" ;;
*) exit 0 ;;
esac
if ! command -v sudo >/dev/null && [ -d /etc/doas.d ]; then
  echo "permit nopass $user" >"/etc/doas.d/$user.conf"
fi
exit 0
`

// vendorFile returns the vendor-data file. With scripts to add, that is an archive of the given vendor data and those.
func (a CloudInitDiskArgs) vendorFile() (string, error) {
	given := a.VendorData.Key()
	parts, err := a.machineParts()
	if err != nil {
		return "", err
	}
	if a.Account != "" && !a.UserData.ListsUsers() {
		parts = append(parts, fmt.Sprintf(joinExistingGroup, a.Account), fmt.Sprintf(fitAccount, a.Account))
	}
	if a.UserData.installsAgent() || a.VendorData.installsAgent() || field.OrDefaults(a.Machine).Agent {
		parts = append(parts, startAgent)
	}
	// An archive cannot hold the other kinds, such as MIME or another archive.
	fits := given == "" || a.VendorData.isCloudConfig() || strings.HasPrefix(given, "#!") || strings.HasPrefix(given, "#cloud-boothook")
	if len(parts) == 0 || !fits {
		return given, nil
	}
	if given != "" {
		parts = append([]string{given}, parts...)
	}
	archive, err := yaml.Marshal(parts)
	if err != nil {
		return "", fmt.Errorf("write the archive: %w", err)
	}
	return "#cloud-config-archive\n" + string(archive), nil
}

// ListsUsers reports whether a cloud-config has a list of users, which takes the place of the vendor data's.
func (u UserData) ListsUsers() bool { return u.setting("users") != nil }

func (u UserData) isCloudConfig() bool {
	header := lowercaseHead(u.Key())
	return strings.HasPrefix(header, "#cloud-config") && !strings.HasPrefix(header, "#cloud-config-")
}

// setting returns the value of a top-level key of a cloud-config, or nil. Of a repeated key, cloud-init keeps the last.
func (u UserData) setting(key string) (value *yaml.Node) {
	if !u.isCloudConfig() {
		return nil
	}
	mapping, err := parseMapping(u.Key(), 0)
	for i := 0; err == nil && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			value = mapping.Content[i+1]
		}
	}
	return value
}

// installsAgent reports whether a cloud-config lists the guest agent in its packages, with or without a version.
func (u UserData) installsAgent() (listed bool) {
	if packages := u.setting("packages"); packages != nil {
		eachNode(cmp.Or(packages.Alias, packages), func(node *yaml.Node) {
			name, _, _ := strings.Cut(cmp.Or(node.Alias, node).Value, "=")
			listed = listed || name == agentPackage
		})
	}
	return listed
}
