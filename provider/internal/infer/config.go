package infer

import (
	"context"
	"reflect"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// InferredConfig is a provider's config that is ready to be served.
type InferredConfig struct {
	Type   reflect.Type
	decode func(context.Context, *structpb.Struct) (any, []field.Failure, error)
	open   func(settings any) (any, error)
}

// Config prepares a struct for serving as the provider's config. open makes of the settings what the provider's
// requests share; if that is an io.Closer, it is closed with the server. open must not connect to anything, because a
// preview is configured too.
func Config[T, R any](open func(T) (R, error)) InferredConfig {
	return InferredConfig{
		Type: reflect.TypeFor[T](), decode: decodeConfig[T],
		open: func(settings any) (any, error) { return open(settings.(T)) },
	}
}

type configKey struct{}

// WithConfig returns a context in which GetConfig returns opened, for work outside any request.
func WithConfig(ctx context.Context, opened any) context.Context {
	return context.WithValue(ctx, configKey{}, opened)
}

// GetConfig returns what the config's open function made.
func GetConfig[R any](ctx context.Context) R {
	opened, ok := ctx.Value(configKey{}).(R)
	if !ok {
		panic("infer: the engine has not configured the provider")
	}
	return opened
}

// engineConfigKeys are the keys that the engine adds to every provider's config. The provider ignores them.
var engineConfigKeys = []string{"version", "pluginDownloadURL"}

func decodeConfig[T any](ctx context.Context, wire *structpb.Struct) (any, []field.Failure, error) {
	properties, err := propertyrpc.Unmarshal(wire)
	if err != nil {
		return nil, nil, err
	}
	properties = properties.Delete(engineConfigKeys...)
	typed := fromText(reflect.TypeFor[T](), property.New(properties), false)
	config, err := decodeInputs[T](ctx, propertyrpc.Marshal(typed.AsMap()))
	config.validate()
	return config.value, config.failures, err
}

// fromText parses the booleans and the objects in a setting of a type. Stack config, and the Node and Python SDKs, send every
// value as a string. One secret in a map makes all of it secret, so the mark goes to the values: messages may name its keys.
func fromText(t reflect.Type, value property.Value, inSecret bool) property.Value {
	inSecret = inSecret || value.Secret()
	isObject := t.Kind() == reflect.Map || t.Kind() == reflect.Struct
	if value.IsString() && isObject {
		if parsed := valueOfJSON(value.AsString()); parsed.IsMap() {
			value = parsed
		}
	}
	if value.IsString() && t.Kind() == reflect.Bool {
		if parsed, err := strconv.ParseBool(value.AsString()); err == nil {
			return property.New(parsed)
		}
	}
	if !isObject || !value.IsMap() {
		return value.WithSecret(inSecret)
	}
	entries := value.AsMap()
	for key, entry := range value.AsMap().All {
		entries = entries.Set(key, fromText(typeOfEntry(t, key), entry, inSecret))
	}
	return property.New(entries)
}

// typeOfEntry returns the type of a map's entries, or of a struct's property. One that the struct lacks counts as text.
func typeOfEntry(object reflect.Type, key string) reflect.Type {
	if object.Kind() == reflect.Map {
		return object.Elem()
	}
	if f, known := field.Named(object, key); known {
		return f.Type
	}
	return reflect.TypeFor[string]()
}

// withNestedSecrets marks each setting that holds a property which is always a secret. The SDKs do that only at the top level.
func withNestedSecrets(wire *structpb.Struct, settings any) (*structpb.Struct, error) {
	properties, err := propertyrpc.Unmarshal(wire)
	field.Walk(settings, func(path string, v reflect.Value) {
		if path == "" || v.Kind() != reflect.Struct {
			return
		}
		if slices.ContainsFunc(field.Of(v.Type()), func(f field.Field) bool { return f.Secret() && !f.In(v).IsZero() }) {
			properties = properties.Set(field.Top(path), properties.Get(field.Top(path)).WithSecret(true))
		}
	})
	return propertyrpc.Marshal(properties), err
}
