package infer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// maxFailures is how many failures of one request are shown. A mistake in a generated list has one for each item.
const maxFailures = 20

// firstFailures returns up to maxFailures, of which the last counts the rest.
func firstFailures(failures []field.Failure) []field.Failure {
	if len(failures) <= maxFailures {
		return failures
	}
	shown := slices.Clone(failures[:maxFailures])
	shown[maxFailures-1].Reason += fmt.Sprintf(" (and %d more failures are not shown)", len(failures)-maxFailures)
	return shown
}

// checkFailures makes failures fit to show. A path is redacted too, because it may hold the key of a map.
func checkFailures(ctx context.Context, failures []field.Failure) []*pulumirpc.CheckFailure {
	logger := GetLogger(ctx)
	var wire []*pulumirpc.CheckFailure
	for _, f := range firstFailures(failures) {
		path := f.Property
		if path != field.Top(path) || len(path) > longestPublic {
			path = logger.redact(path)
		}
		wire = append(wire, &pulumirpc.CheckFailure{Property: path, Reason: logger.redact(f.Reason)})
	}
	return wire
}

// resourceFailures is checkFailures for a resource. The engine prints the whole value of a top-level property that a failure
// names, and an older engine does so even for a secret. So unless the value is harmless, the reason names the property instead.
func resourceFailures(
	ctx context.Context, failures []field.Failure, inputs *structpb.Struct, secret field.Paths,
) []*pulumirpc.CheckFailure {
	wire := checkFailures(ctx, failures)
	for _, f := range wire {
		if own := GetLogger(ctx).names.of(f.Property); own != f.Property {
			f.Property, f.Reason = "", own+": "+f.Reason
		} else if value, given := inputs.GetFields()[f.Property]; given && (secret.Touches(f.Property) || !isHarmless(value)) {
			f.Property, f.Reason = "", fmt.Sprintf("property %s (value not shown): %s", f.Property, f.Reason)
		}
	}
	return wire
}

// plainText is short, and has none of the punctuation of a URL or a document.
var plainText = regexp.MustCompile(`^[\w ./-]{0,60}$`)

func isHarmless(value *structpb.Value) bool {
	return value.GetStructValue() == nil && value.GetListValue() == nil && plainText.MatchString(value.GetStringValue())
}

func failuresError(failures []field.Failure) error {
	var errs []error
	for _, f := range firstFailures(failures) {
		errs = append(errs, fmt.Errorf("%s: %s", f.Property, f.Reason))
	}
	return errors.Join(errs...)
}
