package infer

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	plugin "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// CustomComponent is a resource that is made of others.
type CustomComponent[I any] interface {
	// Construct registers the children, and returns the component's outputs.
	Construct(*pulumi.Context, ConstructRequest[I]) (pulumi.Map, error)
}

// ConstructRequest holds a component's inputs twice: typed and checked, to decide by, and as outputs, to pass on.
type ConstructRequest[I any] struct {
	Name    string
	Parent  pulumi.Resource
	Inputs  I
	Unknown field.Paths
	Secret  field.Paths
	Given   Given
	// Options are the component's own. The engine passes neither ignoreChanges nor customTimeouts on to the children.
	Options *pulumi.ResourceOptions
}

// InferredComponent is a component that is ready to be served.
type InferredComponent struct {
	Signature
	prepare func(context.Context, *pulumirpc.ConstructRequest) (plugin.ConstructFunc, error)
}

// Component prepares a component for serving. O describes its outputs for the schema.
func Component[I, O any](token string, component CustomComponent[I]) InferredComponent {
	prepare := func(ctx context.Context, req *pulumirpc.ConstructRequest) (plugin.ConstructFunc, error) {
		inputs, err := decodeInputs[I](ctx, req.Inputs)
		if err != nil {
			return nil, err
		}
		inputs.validate()
		if len(inputs.failures) > 0 {
			return nil, fmt.Errorf("%s %q: %w", req.Type, req.Name, failuresError(inputs.failures))
		}
		values, err := propertyrpc.Unmarshal(req.Inputs)
		if err != nil {
			return nil, err
		}
		request := ConstructRequest[I]{Name: req.Name, Inputs: inputs.value, Unknown: inputs.unknown, Secret: inputs.secret}
		return constructor(component, request, values), nil
	}
	return InferredComponent{Signature: signatureOf[I, O](token, component), prepare: prepare}
}

func constructor[I any](component CustomComponent[I], req ConstructRequest[I], values property.Map) plugin.ConstructFunc {
	return func(
		ctx *pulumi.Context, token, name string, inputs plugin.ConstructInputs, options pulumi.ResourceOption,
	) (_ *plugin.ConstructResult, err error) {
		parent := &pulumi.ResourceState{}
		if err := ctx.RegisterComponentResource(token, name, parent, options); err != nil {
			return nil, err
		}
		asOutputs, err := inputs.Map()
		if err != nil {
			return nil, err
		}
		if req.Given, err = newGiven(ctx.Context(), values, asOutputs); err != nil {
			return nil, err
		}
		if req.Options, err = pulumi.NewResourceOptions(options); err != nil {
			return nil, err
		}
		req.Parent = parent
		outputs, err := component.Construct(ctx, req)
		if err != nil {
			return nil, err
		}
		return &plugin.ConstructResult{URN: parent.URN(), State: outputs}, ctx.RegisterResourceOutputs(parent, outputs)
	}
}

// Construct checks a component's inputs, and registers it and its children with the engine.
func (s *Server) Construct(ctx context.Context, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	return serve(ctx, s, "", 0, func(ctx context.Context) (*pulumirpc.ConstructResponse, error) {
		engine, isReal := s.engine.(*plugin.HostClient)
		for _, c := range s.provider.Components {
			if s.provider.Name+":"+c.Token != req.Type || !isReal {
				continue
			}
			construct, err := c.prepare(ctx, req)
			if err != nil {
				return nil, err
			}
			return plugin.Construct(ctx, req, engine.EngineConn(), construct)
		}
		return nil, s.unknownToken(req.Type)
	})
}
