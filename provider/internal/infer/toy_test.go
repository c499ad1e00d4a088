package infer

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

const (
	toyURN  = "urn:pulumi:dev::shop::toys:index:Toy::car"
	unknown = plugin.UnknownStringValue
)

type (
	props = map[string]any
	list  = []any
)

func secret(value any) props { return props{resource.SigKey: resource.SecretSig, "value": value} }

func wire(t *testing.T, properties props) *structpb.Struct {
	t.Helper()
	message, err := structpb.NewStruct(properties)
	require.NoError(t, err)
	return message
}

type color string

func (color) Values() []field.EnumValue {
	return []field.EnumValue{{Value: "red"}, {Value: "darkBlue"}}
}

type serial string

func (s serial) Normalize() (string, error) {
	if strings.Contains(string(s), " ") {
		return "", errors.New(string(s) + " has a space")
	}
	return strings.ToUpper(string(s)), nil
}

type part struct {
	Label string `pulumi:"label"`
	Count int    `pulumi:"count,optional" default:"1" range:"0,9"`
}

func (p part) Validate(r field.Report) {
	if p.Count == 0 {
		r.Failf("count", "is zero")
	}
}

// ToyArgs is exported because reflection cannot read an unexported embedded struct as a whole.
type ToyArgs struct {
	Name   string            `pulumi:"name,optional" provider:"autoname"`
	Color  color             `pulumi:"color,optional" default:"red"`
	Serial serial            `pulumi:"serial,optional"`
	Note   string            `pulumi:"note,optional"`
	Key    string            `pulumi:"key,optional" provider:"secret"`
	Size   int               `pulumi:"size,optional" omitted:"keep"`
	Wound  *bool             `pulumi:"wound,optional"`
	Motor  *part             `pulumi:"motor,optional"`
	Parts  []part            `pulumi:"parts,optional"`
	Tags   map[string]string `pulumi:"tags,optional"`
}

type toyState struct {
	ToyArgs
	Bytes uint64 `pulumi:"bytes"`
	Owed  bool   `pulumi:"__owed,optional"`
}

type toyConfig struct {
	URI  string `pulumi:"uri,optional"`
	Loud bool   `pulumi:"loud,optional"`
}

// toy is a resource whose state is its inputs. Every method ends with act, which a test sets to fail, wait or log.
type toy struct {
	act     func(context.Context, ToyArgs) error
	changes map[string]PropertyDiff
	diffed  DiffRequest[ToyArgs, toyState]
	found   ReadResponse[toyState]
}

func (y *toy) Diff(ctx context.Context, req DiffRequest[ToyArgs, toyState]) (DiffResponse, error) {
	y.diffed = req
	return DiffResponse{DetailedDiff: y.changes, DeleteBeforeReplace: !req.Autonamed}, y.act(ctx, req.Inputs)
}

func (y *toy) Create(ctx context.Context, req CreateRequest[ToyArgs]) (CreateResponse[toyState], error) {
	return CreateResponse[toyState]{ID: "toy-1", Output: toyState{ToyArgs: req.Inputs, Bytes: 1 << 40}}, y.act(ctx, req.Inputs)
}

func (y *toy) Read(ctx context.Context, _ ReadRequest[toyState]) (ReadResponse[toyState], error) {
	return y.found, y.act(ctx, y.found.State.ToyArgs)
}

func (y *toy) Update(ctx context.Context, req UpdateRequest[ToyArgs, toyState]) (UpdateResponse[toyState], error) {
	updated := UpdateResponse[toyState]{Output: toyState{ToyArgs: req.Inputs, Bytes: req.State.Bytes}}
	if req.Inputs.Size == 0 {
		updated.Output.Size = req.State.Size
	}
	if req.DryRun {
		updated.Unknown = field.Paths{"bytes"}
	}
	return updated, y.act(ctx, req.Inputs)
}

func (y *toy) Delete(ctx context.Context, req DeleteRequest[toyState]) error {
	return y.act(ctx, req.State.ToyArgs)
}

// messages is an Engine that remembers what it was told.
type messages struct{ kept, statuses []string }

func (m *messages) Log(_ context.Context, severity diag.Severity, urn resource.URN, message string) error {
	m.kept = append(m.kept, string(severity)+" "+urn.Name()+": "+message)
	return nil
}

func (m *messages) LogStatus(_ context.Context, _ diag.Severity, urn resource.URN, message string) error {
	m.statuses = append(m.statuses, urn.Name()+": "+message)
	return nil
}

func serveToy() (*Server, *toy, *messages) {
	y, engine := &toy{act: func(context.Context, ToyArgs) error { return nil }}, &messages{}
	config := Config(func(settings toyConfig) (toyConfig, error) { return settings, nil })
	provider := Provider{Name: "toys", Config: config, Resources: []InferredResource{Resource("index:Toy", y)}}
	return NewServer(provider, engine), y, engine
}

// partialState returns what the engine would record after err, or nil.
func partialState(err error) *pulumirpc.ErrorResourceInitFailed {
	for _, detail := range status.Convert(err).Details() {
		if object, ok := detail.(*pulumirpc.ErrorResourceInitFailed); ok {
			return object
		}
	}
	return nil
}
