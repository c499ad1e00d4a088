package virtxml

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Undeclarable returns the reasons for which Check would refuse inputs that were read from a definition. libvirt takes
// more than the inputs do, such as a host name where they want an address.
func Undeclarable(args spec.DomainArgs) (failures []field.Failure) {
	field.Walk(args, func(path string, v reflect.Value) {
		if v.Kind() == reflect.Struct {
			failures = append(failures, outOfRange(path, v)...)
		} else if err := checkText(v); err != nil {
			failures = append(failures, field.Failure{Property: path, Reason: err.Error()})
		}
	})
	return append(failures, field.Validate(args, nil)...)
}

func checkText(v reflect.Value) (err error) {
	if v.Kind() != reflect.String || v.String() == "" {
		return nil
	}
	switch text := v.Interface().(type) {
	case field.Enum:
		if !slices.ContainsFunc(text.Values(), func(member field.EnumValue) bool { return member.Value == v.String() }) {
			err = fmt.Errorf("%q is not one of its values", v.String())
		}
	case field.Normalizer:
		_, err = text.Normalize()
	}
	return err
}

func outOfRange(path string, object reflect.Value) (failures []field.Failure) {
	for _, f := range field.Of(object.Type()) {
		var low, high int64
		_, err := fmt.Sscanf(f.Tag.Get("range"), "%d,%d", &low, &high)
		if v := f.In(object); err == nil && v.CanInt() && v.Int() != 0 && (v.Int() < low || v.Int() > high) {
			reason := fmt.Sprintf("%d is not from %d to %d", v.Int(), low, high)
			failures = append(failures, field.Failure{Property: field.Key(path, f.Property), Reason: reason})
		}
	}
	return failures
}
