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

// CustomConfigure is a config that prepares something for its resources. It must not connect to anything: a preview
// is configured too.
type CustomConfigure interface {
	Configure(context.Context) error
}

// InferredConfig is a provider's config that is ready to be served.
type InferredConfig struct {
	Type   reflect.Type
	decode func(context.Context, *structpb.Struct) (any, []field.Failure, error)
}

// Config prepares a flat struct for serving as the provider's config.
func Config[T any]() InferredConfig {
	return InferredConfig{Type: reflect.TypeFor[T](), decode: decodeConfig[T]}
}

type configKey struct{}

// GetConfig returns the provider's config.
func GetConfig[T any](ctx context.Context) *T {
	config, ok := ctx.Value(configKey{}).(*T)
	if !ok {
		panic("infer: the engine has not configured the provider")
	}
	return config
}

// engineConfigKeys are in every provider's config, and are the engine's business.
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
	config, err := receive[T](ctx, propertyrpc.Marshal(properties))
	config.validate()
	return &config.value, config.failures, err
}
