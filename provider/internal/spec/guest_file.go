package spec

import (
	"encoding/base64"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// MaxGuestFile is the most that a guest:File may hold. The content is kept in the state, which the engine rewrites at
// every step.
const MaxGuestFile = 64 * MiB

// FileArgs are the inputs of a guest:File.
type FileArgs struct {
	// The ID or the name of the domain.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`
	// The file's absolute path in the guest. Missing folders are made, and belong to `owner`.
	Path GuestPath `pulumi:"path" effect:"replace"`
	// The file's text, written exactly as it is. Give this or `contentBase64`, with up to 64 MiB.
	Content *string `pulumi:"content,optional" effect:"live"`
	// The file's bytes in base64, which may be broken into lines.
	ContentBase64 *string `pulumi:"contentBase64,optional" effect:"live"`
	// The mode in octal with a leading zero, such as `"0755"` or `"04755"`. Defaults to that of a file which is there already, else
	// to `"0644"`, or to `"0600"` for secret content.
	Mode GuestMode `pulumi:"mode,optional" effect:"live"`
	// `USER` or `USER:GROUP`, by name or number. Defaults to the owner of a file which is there already, else to root.
	Owner GuestOwner `pulumi:"owner,optional" effect:"live"`
}

// Validate checks that there is at most one content, and its size. Its messages never quote the content.
func (a FileArgs) Validate(r field.Report) {
	refuseNonXMLText(r, FileArgs{DomainID: a.DomainID})
	input := "content"
	if a.Content == nil {
		input = "contentBase64"
	}
	if r.Unknown("content", "contentBase64") {
		return
	}
	switch content, err := a.Bytes(); {
	case a.Content != nil && a.ContentBase64 != nil:
		r.Failf("contentBase64", "cannot be combined with content; give only one of them")
	case err != nil:
		r.Failf(input, "is not base64 (%v); encode the file's bytes, or give text as content", err)
	case len(content) > MaxGuestFile:
		r.Failf(input, "has %d bytes, and the limit is %d MiB; have a guest:Command download the file, or attach it as a Volume",
			len(content), MaxGuestFile/MiB)
	}
}

// HasContent reports whether either kind of content is given. Only an imported file has none.
func (a FileArgs) HasContent() bool { return a.Content != nil || a.ContentBase64 != nil }

// base64Spellings undoes the ways in which tools lay base64 out, and reads the alphabet for URLs too.
var base64Spellings = strings.NewReplacer("\uFEFF", "", " ", "", "\t", "", "\r", "", "\n", "", "-", "+", "_", "/")

// Bytes returns what the file holds.
func (a FileArgs) Bytes() ([]byte, error) {
	switch {
	case a.Content != nil:
		return []byte(*a.Content), nil
	case a.ContentBase64 != nil:
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(base64Spellings.Replace(*a.ContentBase64), "="))
	default:
		return nil, nil
	}
}

// GuestPath is an absolute path in a guest.
type GuestPath string

// Normalize checks that the path is absolute, and drops repeated slashes and a final one.
func (p GuestPath) Normalize() (string, error) {
	const longestPath = 4000
	switch {
	case len(p) > longestPath:
		return "", fmt.Errorf("has %d bytes; Linux takes a path of up to %d", len(p), longestPath)
	case !path.IsAbs(string(p)):
		return "", fmt.Errorf("%q is not an absolute path in a Linux guest; begin it with /, and write out ~", p)
	case hasControlCharacter(string(p)):
		return "", fmt.Errorf("%q has a line break or another control character; remove it", p)
	case strings.Contains(string(p)+"/", "/../"):
		return "", fmt.Errorf("%q has .. in it; write the path that it leads to", p)
	default:
		return path.Clean(string(p)), nil
	}
}

// GuestMode is a FileMode that may also have the setuid, setgid and sticky bits.
type GuestMode string

var specialModeSyntax = regexp.MustCompile(`^0[1-7][0-7]{3}$`)

// Normalize checks the mode's syntax.
func (m GuestMode) Normalize() (string, error) {
	if specialModeSyntax.MatchString(string(m)) {
		return string(m), nil
	}
	return FileMode(m).Normalize()
}

// GuestOwner is a user in a guest, with or without a group.
type GuestOwner string

var guestOwnerSyntax = regexp.MustCompile(`^\w[\w.@$-]{0,63}(:\w[\w.@$-]{0,63})?$`)

// Normalize checks the owner's syntax, and trims it.
func (o GuestOwner) Normalize() (string, error) {
	owner := strings.TrimSpace(string(o))
	if !guestOwnerSyntax.MatchString(owner) {
		return "", fmt.Errorf("%q is not an owner; write USER or USER:GROUP, as in \"www-data\" or \"0:4\"", o)
	}
	return owner, nil
}
