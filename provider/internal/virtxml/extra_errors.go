package virtxml

import (
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// conflictError refuses a fragment for changing what the given inputs decide. It is nil if there are none.
func conflictError(inputs []string) error {
	if len(inputs) == 0 {
		return nil
	}
	return fmt.Errorf("changes what the inputs decide (%s); remove that part, and set the input instead", strings.Join(inputs, ", "))
}

// extraError puts the property's name before an error of package extraxml.
func extraError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("extraXml %w", err)
}

// extraFailures turns the error of check into a failure of extraXml. It skips a fragment that is absent, unknown or
// malformed; decoding reports the last.
func extraFailures(extra spec.ExtraXML, check func() error) []field.Failure {
	if _, malformed := extra.Parse(); extra == "" || !field.Known(extra) || malformed != nil {
		return nil
	}
	if err := check(); err != nil {
		return []field.Failure{{Property: "extraXml", Reason: err.Error()}}
	}
	return nil
}
