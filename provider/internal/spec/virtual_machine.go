package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// VirtualMachineArgs are the inputs of a VirtualMachine.
type VirtualMachineArgs struct {
	// The disk image to boot: an HTTP(S) URL, or a path on the machine that runs Pulumi. Give this or `baseVolumeId`.
	Image ImageLocation `pulumi:"image,optional"`
	// The digest of `image` as it is published: `sha256:HEX` or `sha512:HEX`.
	Checksum Checksum `pulumi:"checksum,optional"`
	// The ID of a Volume to lay the disk over. Many VMs can share one, which saves an upload for each.
	BaseVolumeID string `pulumi:"baseVolumeId,optional"`
	// The number of virtual CPUs; 1 for a new VM. A change restarts the VM.
	VCPUs int `pulumi:"vcpus,optional" range:"1,4096"`
	// The guest's memory, such as `2GiB`; `1GiB` for a new VM. A change restarts the VM.
	Memory Size `pulumi:"memory,optional"`
	// The size of the disk, such as `20GiB`. Defaults to the image's. A larger one grows the disk without a restart.
	DiskSize Size `pulumi:"diskSize,optional"`
	// Whether another `image`, `baseVolumeId` or `pool` may replace the disk, which erases its data. Defaults to the
	// provider's `allowReplace`.
	AllowReplace *bool `pulumi:"allowReplace,optional"`
	// The name or UUID of the pool for the disk and the seed.
	Pool string `pulumi:"pool,optional" default:"default"`
	// The owner and mode that the disk and the seed are created with, as NFS with `root_squash` needs.
	Permissions *VolumePermissions `pulumi:"permissions,optional"`
	// The name or UUID of the network. Defaults to `default`, and on a session daemon to user-mode networking.
	Network string `pulumi:"network,optional"`
	// Gives the VM user-mode networking, with this port of the hypervisor's loopback address leading to its SSH server.
	// On a session daemon it defaults to a port from 20000 to 29999 that follows from the names of the project, the stack
	// and the resource.
	SSHPort int `pulumi:"sshPort,optional" range:"1,65535"`
	// The account that cloud-init makes, with `sudo` and `sshKeys`. Defaults to `cloud` if there are keys.
	User UserName `pulumi:"user,optional"`
	// The public keys that may log in as `user`, each a line of an `authorized_keys` file.
	SSHKeys []PublicKey `pulumi:"sshKeys,optional"`
	// Further cloud-init user data. A `users` list in it takes the place of `user` and `sshKeys`.
	UserData UserData `pulumi:"userData,optional"`
	// What must hold, besides an address, before the VM counts as ready.
	WaitFor *DomainWaitFor `pulumi:"waitFor,optional"`
}

// Validate checks that the disk has exactly one origin, that a checksum has an image to verify, and that there is
// one kind of network.
func (a VirtualMachineArgs) Validate(r field.Report) {
	if a.Network != "" && a.SSHPort != 0 && !r.Unknown("network") {
		r.Failf("sshPort", "is for user-mode networking, and cannot be combined with network; remove one of them")
	}
	switch {
	case r.Unknown("image", "baseVolumeId"):
	case a.Image == "" && a.BaseVolumeID == "":
		r.Failf("image", "is missing; give a URL or a path, or set baseVolumeId to the id of a Volume")
	case a.Image != "" && a.BaseVolumeID != "":
		r.Failf("baseVolumeId", "cannot be combined with image; give only one of them")
	case a.Image == "" && a.Checksum != "":
		r.Failf("checksum", "has nothing to verify; give it to the base Volume instead")
	}
}

// Login is the account to log in to, or nothing if the inputs make none.
func (a VirtualMachineArgs) Login() UserName {
	if len(a.SSHKeys) == 0 {
		return a.User
	}
	return cmp.Or(a.User, "cloud")
}

// AccountConfig returns the cloud-config that makes the account. Its text must not change, or every existing VM would
// get a new seed.
func (a VirtualMachineArgs) AccountConfig() (string, error) {
	account := map[string]any{"name": a.Login(), "sudo": "ALL=(ALL) NOPASSWD:ALL", "shell": "/bin/bash"}
	if len(a.SSHKeys) > 0 {
		account["ssh_authorized_keys"] = a.SSHKeys
	}
	config, err := yaml.Marshal(map[string]any{"users": []any{"default", account}})
	if err != nil {
		return "", fmt.Errorf("write the cloud-config for user %q: %w", a.Login(), err)
	}
	return "#cloud-config\n" + string(config), nil
}

// UserName is the name of an account in a guest.
type UserName string

var userNameSyntax = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,31}$`)

// Normalize checks the name's syntax, and keeps its spelling.
func (u UserName) Normalize() (string, error) {
	if !userNameSyntax.MatchString(string(u)) {
		return "", fmt.Errorf("%q is not a user name; use up to 32 letters, digits, dots, hyphens and underscores, and begin with a letter", u)
	}
	return string(u), nil
}

// PublicKey is one line of an authorized_keys file.
type PublicKey string

// Normalize checks that the text is one public key, and trims it. Its errors never quote the value, which may be a
// private key given by mistake.
func (k PublicKey) Normalize() (string, error) {
	line := strings.TrimSpace(strings.TrimPrefix(string(k), "\uFEFF"))
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil || strings.ContainsAny(line, "\r\n") {
		return "", fmt.Errorf("is not one public key; give the content of a .pub file, which begins like %q", "ssh-ed25519 AAAA")
	}
	return line, nil
}

var outsideHostLabel = regexp.MustCompile(`[^a-z0-9]+`)

// HostnameFrom makes a host name of a resource's name, which may hold anything.
func HostnameFrom(name string) Hostname {
	const longestLabel = 63
	label := outsideHostLabel.ReplaceAllString(strings.ToLower(name), "-")
	return Hostname(cmp.Or(strings.Trim(label[:min(len(label), longestLabel)], "-"), "vm"))
}
