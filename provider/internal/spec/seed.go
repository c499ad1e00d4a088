package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// CloudInitDiskArgs are the inputs of a CloudInitDisk.
type CloudInitDiskArgs struct {
	// The start of the volume's name; a hash of the content follows it. Defaults to the resource's name with a random
	// suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another host moves it there, with the Domain that has it.
	HostName string `pulumi:"host,optional" effect:"move,none"`
	// The name or UUID of the pool. Another pool moves the seed there, also under a running VM, and it keeps its ID.
	Pool string `pulumi:"pool,optional" default:"default" effect:"move,replace,none"`
	// The owner and mode of the file, as NFS with `root_squash` needs.
	Permissions *VolumePermissions `pulumi:"permissions,optional" omitted:"defaults" effect:"replace"`

	SeedContent

	// PoolUnknownAtCheck is as in VolumeArgs.
	PoolUnknownAtCheck bool `pulumi:"__poolUnknownAtCheck,optional" effect:"none"`
	// Account comes from a VirtualMachine, and names the account that its vendor data makes.
	Account UserName `pulumi:"__account,optional" effect:"none"`
	// Machine comes from a VirtualMachine too.
	Machine *MachineSeed `pulumi:"__machine,optional" effect:"none"`
}

// SeedContent is what a cloud-init seed holds.
type SeedContent struct {
	// The `user-data` file: a `#cloud-config` document, a script or a MIME archive. Make it a secret if it holds any.
	// Each of the four files may have up to 16 MiB, and YAML up to 10000 levels of nesting.
	UserData UserData `pulumi:"userData,optional" effect:"replace,none"`
	// The `meta-data` file, a YAML or JSON mapping. `instance-id` and `local-hostname` are added where it lacks them.
	MetaData SeedYAML `pulumi:"metaData,optional" effect:"replace,none"`
	// The `network-config` file. Without it, cloud-init uses DHCP on the first NIC.
	NetworkConfig SeedYAML `pulumi:"networkConfig,optional" effect:"replace,none"`
	// The `vendor-data` file, whose settings `userData` overrides. If either lists `qemu-guest-agent` in `packages`, a
	// script that starts the agent is added to it.
	VendorData UserData `pulumi:"vendorData,optional" effect:"replace,none"`
	// The guest's host name.
	Hostname Hostname `pulumi:"hostname,optional" effect:"replace,none"`
	// The identity by which cloud-init knows a first boot. Defaults to the hash of the content, so after an edit
	// cloud-init runs again and makes new SSH host keys. Set it to prevent that.
	InstanceID string `pulumi:"instanceId,optional" effect:"replace,none"`
}

const (
	instanceIDKey = "instance-id"
	hostnameKey   = "local-hostname"
	hashBytes     = 6
	// maxSeedFile is far above what clouds allow, and bounds what is held in memory and in the state.
	maxSeedFile = 16 * MiB
	// maxSeedDepth is the limit that the YAML and JSON parsers have built in.
	maxSeedDepth = 10000
)

var seedVolumeName = regexp.MustCompile(fmt.Sprintf(`^(.+)-([0-9a-f]{%d})$`, hex.EncodedLen(hashBytes)))

// Validate checks the pool's name and the content.
func (a CloudInitDiskArgs) Validate(r field.Report) {
	// The content does not go into XML.
	refuseNonXMLText(r, CloudInitDiskArgs{Pool: a.Pool})
	a.SeedContent.Validate(r)
}

// VolumeName returns the name followed by a hash of the content. The hash keeps an edited seed from colliding with the
// one that a domain still holds.
func (a CloudInitDiskArgs) VolumeName() Name { return a.Name + "-" + Name(a.Hash()) }

// SplitSeedName undoes VolumeName. A volume that another tool made has no hash.
func SplitSeedName(volumeName string) (name Name, hash string) {
	if match := seedVolumeName.FindStringSubmatch(volumeName); match != nil {
		return Name(match[1]), match[2]
	}
	return Name(volumeName), ""
}

// Hash identifies the content. Guests know it as their instance ID, so the way it is computed must never change.
func (c SeedContent) Hash() string {
	var parts []byte
	for _, part := range []string{
		c.UserData.Key(), c.MetaData.Key(), c.NetworkConfig.Key(), c.VendorData.Key(), c.Hostname.Key(), c.InstanceID,
	} {
		parts = fmt.Appendf(parts, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(parts)
	return hex.EncodeToString(sum[:hashBytes])
}

// FixedInstanceID is the instance ID that the program gives, or "" if it is left to the hash.
func (c SeedContent) FixedInstanceID() string {
	mapping, err := parseMetaData(c.MetaData)
	if err != nil {
		return c.InstanceID
	}
	id, _ := mappingValue(mapping, instanceIDKey)
	return cmp.Or(c.InstanceID, id)
}

// Validate checks each file, and that instanceId and hostname agree with metaData. Its messages never quote the
// content, which may be secret.
func (c SeedContent) Validate(r field.Report) {
	refused := false
	for _, file := range c.inputs() {
		if _, err := file.check(); err != nil {
			r.Failf(file.property, "%v", err)
			refused = true
		}
	}
	if refused {
		return
	}
	mapping, err := parseMetaData(c.MetaData)
	if err != nil {
		return
	}
	if id, ok := mappingValue(mapping, instanceIDKey); ok && c.InstanceID != "" && id != c.InstanceID {
		r.Failf("instanceId", "differs from the %s in metaData; give only one of them", instanceIDKey)
	}
	if name, ok := mappingValue(mapping, hostnameKey); ok && c.Hostname != "" && Hostname(name).Key() != c.Hostname.Key() {
		r.Failf("hostname", "differs from the %s in metaData; give only one of them", hostnameKey)
	}
}

// Files returns the seed's files by name.
func (a CloudInitDiskArgs) Files() (map[string]string, error) {
	vendorData, err := a.vendorFile()
	if err != nil {
		return nil, fmt.Errorf("vendorData: %w", err)
	}
	files, err := a.SeedContent.Files()
	if err == nil && vendorData != "" {
		files["vendor-data"] = vendorData
	}
	return files, err
}

// Files returns the files as the inputs give them. cloud-init needs user-data and meta-data even when they say nothing.
func (c SeedContent) Files() (map[string]string, error) {
	metaData, err := c.completeMetaData()
	if err != nil {
		return nil, fmt.Errorf("metaData: %w", err)
	}
	files := map[string]string{"user-data": cmp.Or(c.UserData.Key(), "#cloud-config\n{}\n"), "meta-data": metaData}
	if c.NetworkConfig.Key() != "" {
		files["network-config"] = c.NetworkConfig.Key()
	}
	if c.VendorData.Key() != "" {
		files["vendor-data"] = c.VendorData.Key()
	}
	return files, nil
}

func (c SeedContent) completeMetaData() (string, error) {
	mapping, err := parseMetaData(c.MetaData)
	if err != nil {
		return "", err
	}
	given := len(mapping.Content)
	add := func(key, value string) {
		if _, ok := mappingValue(mapping, key); !ok && value != "" {
			// Quoted, because cloud-init reads YAML 1.1, where a host named "no" is false.
			mapping.Content = append(mapping.Content,
				&yaml.Node{Kind: yaml.ScalarNode, Value: key},
				&yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: yaml.DoubleQuotedStyle})
		}
	}
	add(instanceIDKey, cmp.Or(c.InstanceID, c.Hash()))
	add(hostnameKey, string(c.Hostname))
	if len(mapping.Content) == given {
		return c.MetaData.Key(), nil
	}
	text, err := yaml.Marshal(mapping)
	return string(text), err
}

func parseMetaData(text SeedYAML) (*yaml.Node, error) { return parseMapping(text.Key(), 0) }

func mappingValue(mapping *yaml.Node, key string) (string, bool) {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1].Value, true
		}
	}
	return "", false
}
