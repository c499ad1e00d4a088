package infer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// InferredResource is a resource that is ready to be served.
type InferredResource struct {
	Signature
	lifecycle
	// Query is the type of the arguments of List, or nil if the resource has none.
	Query reflect.Type
	list  func(context.Context, *pulumirpc.ListRequest) ([]*pulumirpc.ListResponse, error)
}

// Signature is what the schema needs to know of a resource, a component or a function.
type Signature struct {
	Token   string       // MODULE:NAME
	Type    reflect.Type // whose doc comment is the description
	Inputs  reflect.Type
	Outputs reflect.Type
}

type lifecycle interface {
	check(context.Context, *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error)
	diff(context.Context, *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error)
	create(context.Context, *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error)
	read(context.Context, *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error)
	update(context.Context, *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error)
	delete(context.Context, *pulumirpc.DeleteRequest) (*emptypb.Empty, error)
}

// Resource prepares a resource for serving under a token of the form MODULE:NAME.
// Each decorator wraps its lifecycle; the description remains the resource's own.
func Resource[I, O any](
	token string, resource CustomResource[I, O], decorators ...func(CustomResource[I, O]) CustomResource[I, O],
) InferredResource {
	served := adapter[I, O]{resource: resource}
	for _, decorate := range decorators {
		served.resource = decorate(served.resource)
	}
	served.checker, _ = served.resource.(CustomCheck[I, O])
	return InferredResource{Signature: signatureOf[I, O](token, resource), lifecycle: served}
}

func signatureOf[I, O any](token string, owner any) Signature {
	return Signature{Token: token, Type: reflect.TypeOf(owner), Inputs: reflect.TypeFor[I](), Outputs: reflect.TypeFor[O]()}
}

// adapter translates between the wire and one typed resource.
type adapter[I, O any] struct {
	resource CustomResource[I, O]
	checker  CustomCheck[I, O] // may be nil
}

// decodeMessage decodes a message of the engine, and notes its secrets so that errors and logs can hide them.
func decodeMessage[T any](ctx context.Context, wire *structpb.Struct) (decoded[T], error) {
	properties, err := propertyrpc.Unmarshal(wire)
	if err != nil {
		return decoded[T]{}, fmt.Errorf("decode the engine's request: %w", err)
	}
	logger, d := GetLogger(ctx), decode[T](properties)
	logger.hideMarked(property.New(properties), false)
	logger.hideDecoded(d.value, d.secret)
	return d, nil
}

// decodeInputs is decodeMessage for inputs, and also notes those that are no secret, so that messages can show them.
// A state's outputs do not count as such, because they may derive from a secret.
func decodeInputs[I any](ctx context.Context, wire *structpb.Struct) (decoded[I], error) {
	d, err := decodeMessage[I](ctx, wire)
	GetLogger(ctx).show(d.value, d.secret)
	GetLogger(ctx).names = componentNamesIn(wire)
	return d, err
}

func (a adapter[I, O]) create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	inputs, err := decodeInputs[I](ctx, req.Properties)
	if err != nil {
		return nil, err
	}
	outputs := encoder{secret: topLevelPaths(inputs.secret), unknown: inputs.unknown}
	if req.Preview {
		return &pulumirpc.CreateResponse{Properties: propertyrpc.Marshal(previewCreate[O](outputs, inputs.value))}, nil
	}
	canonical, err := canonicalInputs(req.Properties)
	if err != nil {
		return nil, err
	}
	created, err := a.resource.Create(ctx, CreateRequest[I]{URN: req.Urn, Name: req.Name, Inputs: inputs.value, Canonical: canonical})
	state := propertyrpc.Marshal(outputs.encode(created.Output))
	if err != nil {
		return nil, withPartialState(ctx, err, &pulumirpc.ErrorResourceInitFailed{Id: created.ID, Properties: state, Inputs: req.Properties})
	}
	return &pulumirpc.CreateResponse{Id: created.ID, Properties: state}, nil
}

func previewCreate[O any](outputs encoder, inputs any) property.Map {
	outputs.previewingCreate = true
	state := outputs.encode(inputs)
	for _, f := range field.Of(reflect.TypeFor[O]()) {
		if _, isInput := field.Named(reflect.TypeOf(inputs), f.Property); !isInput && !f.Hidden() {
			state = state.Set(f.Property, property.New(property.Computed).WithSecret(f.Derived() && len(outputs.secret) > 0))
		}
	}
	return state
}

// read refreshes or imports a resource. If the state is unchanged it returns the stored inputs, and else those in the new state.
func (a adapter[I, O]) read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	state, stateErr := decodeMessage[O](ctx, req.Properties)
	inputs, inputsErr := decodeInputs[I](ctx, req.Inputs)
	if err := errors.Join(stateErr, inputsErr); err != nil {
		return nil, err
	}
	request := ReadRequest[O]{URN: req.Urn, ID: req.Id}
	if hasProperties(req.Properties) {
		request.State = &state.value
	}
	found, err := a.resource.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	if found.ID == "" {
		return &pulumirpc.ReadResponse{}, nil
	}
	marks := encoder{secret: topLevelPaths(slices.Concat(state.secret, inputs.secret))}
	freshState := propertyrpc.Marshal(marks.encode(found.State))
	if req.Inputs != nil && proto.Equal(freshState, req.Properties) {
		// The program's inputs are far fewer than the state's, and the engine writes them at every step of a later run.
		return &pulumirpc.ReadResponse{Id: found.ID, Properties: freshState, Inputs: req.Inputs}, nil
	}
	freshInputs := propertyrpc.Marshal(marks.encode(embeddedInputs[I](found.State)))
	if isAutonamed(req.Inputs) {
		markAutonamed(freshInputs)
	}
	copyComponentNames(req.Inputs, freshInputs)
	return &pulumirpc.ReadResponse{Id: found.ID, Properties: freshState, Inputs: freshInputs}, nil
}

// hasProperties reports whether an object has any property besides the hidden ones that the engine and the SDKs add.
func hasProperties(wire *structpb.Struct) bool {
	for key := range wire.GetFields() {
		if !(field.Field{Property: key}).Hidden() {
			return true
		}
	}
	return false
}

// embeddedInputs returns the inputs that a state embeds.
func embeddedInputs[I any](state any) I {
	for f, value := range reflect.ValueOf(state).Fields() {
		if f.Anonymous && f.Type == reflect.TypeFor[I]() {
			return value.Interface().(I)
		}
	}
	panic(fmt.Sprintf("infer: %T does not embed its inputs", state))
}

func (a adapter[I, O]) update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	old, oldErr := decodeMessage[O](ctx, req.Olds)
	inputs, inputsErr := decodeInputs[I](ctx, req.News)
	if err := errors.Join(oldErr, inputsErr); err != nil {
		return nil, err
	}
	updated, err := a.resource.Update(ctx, UpdateRequest[I, O]{
		URN: req.Urn, ID: req.Id, State: old.value, Inputs: withIgnoredFrom(req.IgnoreChanges, old.value, inputs.value),
		Unknown: inputs.unknown, Ignored: req.IgnoreChanges, DryRun: req.Preview,
	})
	outputs := encoder{secret: topLevelPaths(inputs.secret), unknown: slices.Concat(inputs.unknown, updated.Unknown)}
	// An old value keeps its mark for as long as the state may hold it: after a failure, or when the inputs omit it.
	for _, top := range topLevelPaths(old.secret) {
		if err != nil || req.News.GetFields()[top] == nil {
			outputs.secret = append(outputs.secret, top)
		}
	}
	state := propertyrpc.Marshal(outputs.encode(updated.Output))
	if err != nil {
		return nil, withPartialState(ctx, err, &pulumirpc.ErrorResourceInitFailed{Id: req.Id, Properties: state, Inputs: req.News})
	}
	return &pulumirpc.UpdateResponse{Properties: state}, nil
}

func (a adapter[I, O]) delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	state, err := decodeMessage[O](ctx, req.Properties)
	if err != nil {
		return nil, err
	}
	GetLogger(ctx).show(embeddedInputs[I](state.value), state.secret)
	return &emptypb.Empty{}, a.resource.Delete(ctx, DeleteRequest[O]{URN: req.Urn, ID: req.Id, State: state.value})
}

// withPartialState attaches the object's state to a Partial error. It returns any other error as it is.
func withPartialState(ctx context.Context, err error, object *pulumirpc.ErrorResourceInitFailed) error {
	if !IsPartial(err) || object.Id == "" {
		return err
	}
	reason := GetLogger(ctx).redact(err.Error())
	object.Reasons = []string{reason}
	return statusError{error: rpcerror.WithDetails(rpcerror.New(codes.Unknown, reason), object)}
}

// statusError is an error that is ready for the wire.
type statusError struct{ error }
