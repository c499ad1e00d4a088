package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// VirtualMachineArgs are the inputs of a VirtualMachine. It has those of a Domain and of a seed, but for the ones that a
// field of its own hides.
type VirtualMachineArgs struct {
	DomainArgs
	SeedContent

	// The component works these out itself.
	Disks, CloudInit, MetaData, VendorData struct{}

	// The disk image to boot: an HTTP(S) URL, or a path on the machine that runs Pulumi. Give this or `baseVolumeId`.
	Image ImageLocation `pulumi:"image,optional"`
	// The digest of `image` as it is published: `sha256:HEX` or `sha512:HEX`.
	Checksum Checksum `pulumi:"checksum,optional"`
	// The ID of a Volume to lay the disk over. Many VMs can share one, which saves an upload for each.
	BaseVolumeID string `pulumi:"baseVolumeId,optional"`
	// The size of the disk, such as `20GiB`. Defaults to the image's. A larger one grows the disk without a restart, and
	// with `agent` its file system too.
	DiskSize Size `pulumi:"diskSize,optional"`
	// Further disks, which are there at the first boot and outlast a new `image`. Removing one that has a `size` deletes it.
	DataDisks []DataDisk `pulumi:"dataDisks,optional"`
	// Has cloud-init install and start the QEMU guest agent, and waits for it. Then `sshKeys`, `dataDisks` and the size of the
	// root file system change with no restart. Turning it on or off restarts the VM, and cloud-init runs again.
	Agent bool `pulumi:"agent,optional"`
	// Whether another `image`, `baseVolumeId` or `pool` may replace the root disk, which erases its data, and another `name` a
	// VM with UEFI variables or a TPM. It does not cover `dataDisks`. Defaults to the provider's `allowReplace`.
	AllowReplace *bool `pulumi:"allowReplace,optional"`
	// Has the provider choose among its `hosts`, in place of `host`. The VM then moves when its host is drained.
	Placement *VirtualMachinePlacement `pulumi:"placement,optional"`
	// The name or UUID of the pool for the disks and the seed.
	Pool string `pulumi:"pool,optional" default:"default"`
	// The owner and mode that the disks and the seed are created with, as NFS with `root_squash` needs.
	Permissions *VolumePermissions `pulumi:"permissions,optional"`
	// The name or UUID of the network. Defaults to `default`, and on a session daemon to user-mode networking.
	Network string `pulumi:"network,optional"`
	// Gives the VM user-mode networking, with this port of the hypervisor's loopback address leading to its SSH server.
	// On a session daemon it defaults to a port from 20000 to 29999 that follows from the names of the project, the stack
	// and the resource.
	SSHPort int `pulumi:"sshPort,optional" range:"1,65535"`
	// The network interfaces, as on a Domain, in place of `network`. The guest uses DHCP on each, unless there is a
	// `networkConfig`. Here `waitForLease` defaults to true on a `network`, and with `agent` on all but a `user` interface.
	Interfaces []DomainInterface `pulumi:"interfaces,optional"`
	// The guest's host name. Defaults to the resource's name.
	Hostname Hostname `pulumi:"hostname,optional"`
	// The account that cloud-init makes, with `sudo` and `sshKeys`. Defaults to `cloud` if there are keys or an `agent`.
	User UserName `pulumi:"user,optional"`
	// The public keys that may log in as `user`, each a line of an `authorized_keys` file. With `agent` they are the
	// only ones. Without it, a change restarts the VM, and a removed key stays valid.
	SSHKeys []PublicKey `pulumi:"sshKeys,optional"`
	// Further cloud-init user data. A `users` list in it takes the place of `user` and `sshKeys`.
	UserData UserData `pulumi:"userData,optional"`
	// What must hold, besides an address, before the VM counts as ready.
	WaitFor *DomainWaitFor `pulumi:"waitFor,optional"`
}

// Validate checks the rules that span the inputs, and the Domain's too, which would otherwise fail only after the upload.
func (a VirtualMachineArgs) Validate(r field.Report) {
	domain := a.DomainArgs
	domain.Interfaces, domain.CloudInit = a.Interfaces, field.UnknownString
	domain.Disks = []DomainDisk{{VolumeID: field.UnknownString, Device: DeviceDisk}}
	if len(a.Interfaces) == 0 {
		domain.Interfaces = []DomainInterface{{Network: field.UnknownString}}
	}
	domain.Validate(r)
	a.validateNetwork(r)
	a.validateOrigin(r)
	a.validateDataDisks(r)
	if a.Placement != nil && a.HostName != "" && !r.Unknown("host") {
		r.Failf("placement", "cannot be combined with host; remove one of them")
	}
	if a.Agent {
		validateKeysSize(r, "sshKeys", a.SSHKeys)
	}
}

func (a VirtualMachineArgs) validateNetwork(r field.Report) {
	switch {
	case r.Unknown("network"):
	case a.Network != "" && a.SSHPort != 0:
		r.Failf("sshPort", "is for user-mode networking, and cannot be combined with network; remove one of them")
	case a.Network != "" && len(a.Interfaces) > 0:
		r.Failf("interfaces", "cannot be combined with network; make that network its first entry")
	case a.SSHPort != 0 && len(a.Interfaces) > 0:
		r.Failf("interfaces", "cannot be combined with sshPort; give it an entry with user.portForwards instead")
	}
}

func (a VirtualMachineArgs) validateOrigin(r field.Report) {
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
	if len(a.SSHKeys) == 0 && !a.Agent {
		return a.User
	}
	return cmp.Or(a.User, "cloud")
}

// agentRemark gives a seed with an agent another hash, so that cloud-init runs again and installs it.
const agentRemark = "# The guest agent sets the keys.\n"

// AccountConfig returns the cloud-config that makes the account. Its text must not change, or every existing VM would
// get a new seed.
func (a VirtualMachineArgs) AccountConfig() (string, error) {
	account := map[string]any{"name": a.Login(), "sudo": "ALL=(ALL) NOPASSWD:ALL", "shell": "/bin/bash"}
	if len(a.SSHKeys) > 0 && !a.Agent {
		account["ssh_authorized_keys"] = a.SSHKeys
	}
	config, err := yaml.Marshal(map[string]any{"users": []any{"default", account}})
	if err != nil {
		return "", fmt.Errorf("write the cloud-config for user %q: %w", a.Login(), err)
	}
	if a.Agent {
		config = append(config, agentRemark...)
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

// SameKey reports whether two lines hold the same key, whatever their comments and options.
func (k PublicKey) SameKey(other PublicKey) bool {
	a, _, _, _, errA := ssh.ParseAuthorizedKey([]byte(k))
	b, _, _, _, errB := ssh.ParseAuthorizedKey([]byte(other))
	return errA == nil && errB == nil && bytes.Equal(a.Marshal(), b.Marshal())
}

var outsideHostLabel = regexp.MustCompile(`[^a-z0-9]+`)

// HostnameFrom makes a host name of a resource's name, which may hold anything.
func HostnameFrom(name string) Hostname {
	const longestLabel = 63
	label := outsideHostLabel.ReplaceAllString(strings.ToLower(name), "-")
	return Hostname(cmp.Or(strings.Trim(label[:min(len(label), longestLabel)], "-"), "vm"))
}
