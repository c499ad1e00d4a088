package infer

import (
	"context"
	"reflect"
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

// Config prepares a flat struct for serving as the provider's config. open makes of the settings what the provider's
// requests share; if that is an io.Closer, it is closed with the server. open must not connect to anything, because a
// preview is configured too.
func Config[T, R any](open func(T) (R, error)) InferredConfig {
	return InferredConfig{
		Type: reflect.TypeFor[T](), decode: decodeConfig[T],
		open: func(settings any) (any, error) { return open(settings.(T)) },
	}
}

type configKey struct{}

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
	// Stack config, and the Node and Python SDKs, send every value as a string.
	for _, f := range field.Of(reflect.TypeFor[T]()) {
		if value := properties.Get(f.Property); value.IsString() && field.Elem(f.Type).Kind() == reflect.Bool {
			if parsed, err := strconv.ParseBool(value.AsString()); err == nil {
				properties = properties.Set(f.Property, property.New(parsed))
			}
		}
	}
	config, err := decodeInputs[T](ctx, propertyrpc.Marshal(properties))
	config.validate()
	return config.value, config.failures, err
}
