package infer

import (
	"encoding/json"
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// decodeAny decodes a field.Any. It is wholly unknown or secret if any part of it is.
func (d *decoder) decodeAny(path string, from property.Value, to reflect.Value) {
	if from.HasSecrets() {
		d.secret = append(d.secret, path)
	}
	if from.HasComputed() {
		d.unknown = append(d.unknown, path)
		to.SetString(field.UnknownString)
		return
	}
	text, err := json.Marshal(plainValue(resource.ToResourcePropertyValue(from)))
	if err != nil {
		d.failf(path, "cannot be stored (%v); give it as a string", err)
	}
	to.SetString(string(text))
}

// plainValue returns a value as JSON can hold it. An asset or an archive stands for its hash, and a resource for its URN.
func plainValue(value resource.PropertyValue) any {
	return value.MapRepl(nil, func(v resource.PropertyValue) (any, bool) {
		switch {
		case v.IsSecret():
			return plainValue(v.SecretValue().Element), true
		case v.IsAsset():
			return v.AssetValue().Hash, true
		case v.IsArchive():
			return v.ArchiveValue().Hash, true
		case v.IsResourceReference():
			return v.ResourceReferenceValue().URN, true
		default:
			return nil, false
		}
	})
}

func valueOfJSON(text string) property.Value {
	var value any
	_ = json.Unmarshal([]byte(text), &value) // The decoder wrote it.
	return resource.FromResourcePropertyValue(resource.NewPropertyValue(value))
}
