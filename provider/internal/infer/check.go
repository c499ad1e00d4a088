package infer

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func (a adapter[I, O]) check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	stored := req.OldOutputs
	if !hasProperties(stored) {
		stored = req.Olds
	}
	old, oldErr := decodeMessage[O](ctx, stored)
	inputs, inputsErr := decodeInputs[I](ctx, req.News)
	if err := errors.Join(oldErr, inputsErr); err != nil {
		return nil, err
	}
	autonamed := inputs.autoname(req, reflect.ValueOf(old.value), old.secret)
	inputs.validate()
	if a.checker != nil && len(inputs.failures) == 0 {
		request := CheckRequest[I, O]{URN: req.Urn, Name: req.Name, Inputs: inputs.value, Unknown: inputs.unknown}
		if hasProperties(stored) {
			request.State = &old.value
		}
		checked, err := a.checkNow(ctx, request, hasProperties(req.OldOutputs))
		if err != nil {
			return nil, err
		}
		inputs.value, inputs.failures = checked.Inputs, checked.Failures
	}
	if len(inputs.failures) > 0 {
		return &pulumirpc.CheckResponse{Inputs: req.News, Failures: resourceFailures(ctx, inputs.failures, req.News, inputs.secret)}, nil
	}
	checked := propertyrpc.Marshal(encoder{unknown: inputs.unknown, secret: inputs.secret}.encode(inputs.value))
	if autonamed {
		markAutonamed(checked)
	}
	copyComponentNames(req.News, checked)
	return &pulumirpc.CheckResponse{Inputs: checked}, nil
}

// validate runs the rules that span properties. It skips them while a single property is wrong, so that one mistake
// gets one message.
func (d *decoded[T]) validate() {
	if len(d.failures) == 0 {
		d.failures = field.Validate(d.value, d.unknown)
	}
}

// autoname fills in an omitted name, and reports whether it did.
func (d *decoded[T]) autoname(req *pulumirpc.CheckRequest, old reflect.Value, oldSecret field.Paths) bool {
	inputs := reflect.ValueOf(&d.value).Elem()
	for _, f := range field.Of(inputs.Type()) {
		if !f.Autoname() || !f.In(inputs).IsZero() {
			continue
		}
		if previous, _ := field.Named(old.Type(), f.Property); !previous.In(old).IsZero() {
			f.In(inputs).Set(previous.In(old))
			if oldSecret.Covers(f.Property) {
				d.secret = append(d.secret, f.Property)
			}
		} else if name, err := newName(req); err != nil {
			d.failf(f.Property, "%v", err)
		} else {
			d.text(f.Property, name, f.In(inputs))
		}
		return true
	}
	return false
}

const randomNameDigits = 7

func newName(req *pulumirpc.CheckRequest) (string, error) {
	switch {
	case req.Autonaming == nil:
		name, err := resource.NewUniqueName(req.RandomSeed, req.Name+"-", randomNameDigits, 0, nil)
		if err != nil {
			return "", fmt.Errorf("generate a name: %w", err)
		}
		return name, nil
	case req.Autonaming.Mode == pulumirpc.CheckRequest_AutonamingOptions_DISABLE:
		return "", errors.New("is required while automatic naming is disabled; give the resource a name")
	default:
		return req.Autonaming.ProposedName, nil
	}
}

// autonamedKey records in the stored inputs that the program gave no name. Diff sees only checked inputs, and could
// not otherwise tell whether a replacement would collide with its predecessor. The engine hides keys with this prefix.
const autonamedKey = "__autonamed"

func markAutonamed(inputs *structpb.Struct) {
	inputs.Fields[autonamedKey] = structpb.NewBoolValue(true)
}

func isAutonamed(inputs *structpb.Struct) bool {
	return inputs.GetFields()[autonamedKey].GetBoolValue()
}
