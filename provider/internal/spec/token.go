package spec

import (
	"fmt"
	"regexp"
	"strings"
)

// Token is a word from one of libvirt's open sets, such as a bus or a device model. It is stored in lower case.
type Token string

var tokenSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]*$`)

// Normalize implements field.Normalizer.
func (t Token) Normalize() (string, error) {
	token := strings.ToLower(strings.TrimSpace(string(t)))
	if !tokenSyntax.MatchString(token) {
		return "", fmt.Errorf("%q is not a name that libvirt knows; use letters, digits, dots, hyphens and underscores", t)
	}
	return token, nil
}

// HostPath is the path of a file on the libvirt host, which may not be the machine that runs Pulumi.
type HostPath string

// Normalize implements field.Normalizer, and keeps the spelling.
func (p HostPath) Normalize() (string, error) {
	if breaksLine(string(p)) {
		return "", fmt.Errorf("%q has a line break or another control character, which libvirt cannot keep; use another path", p)
	}
	if !strings.HasPrefix(string(p), "/") {
		return "", fmt.Errorf("%q is not an absolute path; give the file's whole path on the libvirt host", p)
	}
	return string(p), nil
}
