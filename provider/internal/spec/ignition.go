package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// IgnitionDiskArgs are the inputs of an IgnitionDisk.
type IgnitionDiskArgs struct {
	// The start of the volume's name; a hash of the content follows it. Defaults to the resource's name with a random
	// suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another host moves it there, with the Domain that has it.
	HostName string `pulumi:"host,optional" effect:"move,none"`
	// The name or UUID of a pool that holds files. Another pool makes a new volume, unless `host` changes too.
	Pool string `pulumi:"pool,optional" default:"default" effect:"replace,move,none"`
	// An Ignition config in JSON, or a Combustion script, which starts with `#!`. It is always a secret. Up to 16 MiB.
	Content IgnitionContent `pulumi:"content" provider:"secret" effect:"replace"`
	// The owner and mode of the file, as NFS with `root_squash` needs.
	Permissions *VolumePermissions `pulumi:"permissions,optional" omitted:"defaults" effect:"replace"`
}

// The suffix of a volume's name tells an Ignition config from a Combustion script, since a domain has only its ID.
const (
	ignitionSuffix   = ".ign"
	CombustionSuffix = ".combustion"
)

// MaxIgnitionBytes bounds what is held in memory and in the state.
const MaxIgnitionBytes = maxSeedFile

// Validate checks the pool's name and the content.
func (a IgnitionDiskArgs) Validate(r field.Report) {
	// The content does not go into XML.
	refuseNonXMLText(r, IgnitionDiskArgs{Pool: a.Pool})
	if err := a.Content.Check(); err != nil {
		r.Failf("content", "%v", err)
	}
}

// VolumeName returns the name, a hash of the content, and a suffix for its kind. The hash keeps an edited config from
// colliding with the one that a domain still holds.
func (a IgnitionDiskArgs) VolumeName() Name {
	suffix, sum := ignitionSuffix, sha256.Sum256([]byte(a.Content.Key()))
	if a.Content.isScript() {
		suffix = CombustionSuffix
	}
	return a.Name + Name("-"+hex.EncodeToString(sum[:hashBytes])+suffix)
}

// IgnitionName undoes VolumeName, and leaves the name of a volume that another tool made as it is.
func IgnitionName(volumeName string) Name {
	if name, hash := SplitSeedName(strings.TrimSuffix(strings.TrimSuffix(volumeName, ignitionSuffix), CombustionSuffix)); hash != "" {
		return name
	}
	return Name(volumeName)
}

// IgnitionContent is an Ignition config or a Combustion script, as it was typed.
type IgnitionContent string

// Key returns the file as the guest gets it.
func (c IgnitionContent) Key() string { return UserData(c).Key() }

func (c IgnitionContent) isScript() bool { return strings.HasPrefix(c.Key(), "#!") }

// Check refuses content that is too large, or is neither a script nor an Ignition config with a version. Such content
// would leave the guest in its emergency shell. The errors never quote it.
func (c IgnitionContent) Check() error {
	text := c.Key()
	switch {
	case len(text) > MaxIgnitionBytes:
		return fmt.Errorf("is larger than %s; have the guest fetch large files instead", SizeOf(MaxIgnitionBytes))
	case c.isScript():
		return nil
	case !strings.HasPrefix(strings.TrimSpace(text), "{"):
		return errors.New("is neither a JSON object nor a script; convert Butane's YAML with `butane`, or put #! first in a Combustion script")
	}
	var config struct{ Ignition struct{ Version string } }
	err := json.Unmarshal([]byte(text), &config)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.HasSuffix(syntax.Error(), "exceeded max depth") {
			return fmt.Errorf("is nested deeper than the limit of %d levels; close the brackets that are open by mistake", maxSeedDepth)
		}
		_, dropped := trimLeadingBlanks(string(c))
		return fmt.Errorf("is not valid JSON; correct line %d", dropped+1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"))
	}
	if err != nil || config.Ignition.Version == "" {
		return errors.New(`names no version of Ignition; add one, as in {"ignition": {"version": "3.4.0"}}`)
	}
	return nil
}
