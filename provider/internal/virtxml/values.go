package virtxml

import (
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// orZero returns an optional element, or its zero value if it is nil.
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

// unlessDefault returns found, or the zero value if found is the default.
func unlessDefault[T comparable](found, byDefault T) (value T) {
	if found != byDefault {
		return found
	}
	return value
}

// spelledAs returns known if it means the same as found, and otherwise found.
func spelledAs[T any](known, found T) T {
	if change.Same(known, found) {
		return known
	}
	return found
}

// objectSpelledAs is spelledAs for an optional object. It returns nil for one that holds only defaults.
func objectSpelledAs[T any](known *T, found T) *T {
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
