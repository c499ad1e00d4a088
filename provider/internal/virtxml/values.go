package virtxml

import (
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// orZero lets an optional element be read without a check for nil.
func orZero[T any](element *T) (value T) {
	if element != nil {
		return *element
	}
	return value
}

// ensure returns an optional element for editing, after adding it if it is missing.
func ensure[T any](element **T) *T {
	if *element == nil {
		*element = new(T)
	}
	return *element
}

// unlessDefault is a value that was read, or nothing if it is the default and the inputs did not spell it out.
func unlessDefault[T comparable](found, byDefault T) (value T) {
	if found != byDefault {
		return found
	}
	return value
}

func spelledAs[T any](known, found T) T {
	if change.Same(known, found) {
		return known
	}
	return found
}

// objectAs leaves out an object that holds only defaults.
func objectAs[T any](known *T, found T) *T {
	if change.Same(field.Defaults[T](), found) {
		return nil
	}
	return spelledAs(known, &found)
}

func sizeOrAbsent(bytes uint64) spec.Size {
	if bytes == 0 {
		return ""
	}
	return spec.SizeOf(bytes)
}

func wholeKiB(size spec.Size) *int {
	if size == "" {
		return nil
	}
	return new(int((size.Bytes() + spec.KiB - 1) / spec.KiB))
}

var yesOrNo = map[bool]string{true: "yes", false: "no"}

var onOrOff = map[bool]string{true: "on", false: "off"}
