package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// VolumePermissions are the owner and the mode that a new volume gets on the hypervisor.
type VolumePermissions struct {
	// The owner's numeric ID, as `id -u libvirt-qemu` prints it on the hypervisor.
	Owner NumericID `pulumi:"owner,optional"`
	// The group's numeric ID.
	Group NumericID `pulumi:"group,optional"`
	// The mode in octal with a leading zero, such as `"0660"`. libvirt's default is `"0600"`.
	Mode FileMode `pulumi:"mode,optional"`
}

// NumericID is the ID of a user or a group. libvirt takes no names.
type NumericID string

// Normalize checks that the ID is a number, and returns it without leading zeros.
func (id NumericID) Normalize() (string, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(string(id)), 10, 31)
	if err != nil {
		return "", fmt.Errorf("%q is not a numeric ID, and libvirt takes no names; give what `id -u` or `id -g` prints on the hypervisor", id)
	}
	return strconv.FormatUint(number, 10), nil
}

// FileMode is the permission bits of a file, in octal.
type FileMode string

var fileModeSyntax = regexp.MustCompile(`^0[0-7]{3}$`)

// Normalize checks the mode's syntax. It requires the leading zero, because YAML turns an unquoted 0644 into 420, which
// would pass for another mode.
func (m FileMode) Normalize() (string, error) {
	mode := strings.TrimSpace(string(m))
	if !fileModeSyntax.MatchString(mode) {
		return "", fmt.Errorf("%q is not a mode; write a zero and three octal digits, in quotes, as in \"0660\"", m)
	}
	return mode, nil
}
