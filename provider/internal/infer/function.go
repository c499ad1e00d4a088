package infer

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// CustomFunction is a function with arguments I and result O.
type CustomFunction[I, O any] interface {
	Invoke(context.Context, I) (O, error)
}

// InferredFunction is a function that is ready to be served.
type InferredFunction struct {
	Signature
	invoke func(context.Context, *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error)
}

// Function prepares a function for serving under a token of the form MODULE:name.
func Function[I, O any](token string, function CustomFunction[I, O]) InferredFunction {
	invoke := func(ctx context.Context, req *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
		args, err := decodeInputs[I](ctx, req.Args)
		if err != nil {
			return nil, err
		}
		args.validate()
		if len(args.failures) > 0 {
			return &pulumirpc.InvokeResponse{Failures: checkFailures(ctx, args.failures)}, nil
		}
		result, err := function.Invoke(ctx, args.value)
		if err != nil {
			return nil, err
		}
		return &pulumirpc.InvokeResponse{Return: propertyrpc.Marshal(encoder{visibleOnly: true}.encode(result))}, nil
	}
	return InferredFunction{Signature: signatureOf[I, O](token, function), invoke: invoke}
}

// Invoke checks a function's arguments, and calls it.
func (s *Server) Invoke(ctx context.Context, req *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
	return serve(ctx, s, "", 0, func(ctx context.Context) (*pulumirpc.InvokeResponse, error) {
		for _, f := range s.provider.Functions {
			if s.provider.Name+":"+f.Token == req.Tok {
				return f.invoke(ctx, req)
			}
		}
		return nil, s.unknownToken(req.Tok)
	})
}
