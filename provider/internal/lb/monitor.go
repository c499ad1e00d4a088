package lb

import (
	"context"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Monitor checks the members of a Pool, and takes those that fail out of it. Import one by `DOMAIN/POOL/NAME`.
type Monitor struct{}

// MonitorState is a Monitor's outputs.
type MonitorState struct {
	spec.MonitorArgs
	lifecycle.Stamp
}

func monitorPart(args spec.MonitorArgs) balancer.Part {
	return balancer.Part{
		Key:      balancer.Key{Kind: balancer.Monitor, Pool: path.Base(args.PoolID), Name: string(args.Name)},
		Protocol: args.Type, Path: args.Path, Interval: args.Interval, Timeout: args.Timeout, Retries: args.Retries,
	}
}

// Check refuses a reference that cannot be the ID of the resource that it needs.
func (Monitor) Check(
	_ context.Context, req infer.CheckRequest[spec.MonitorArgs, MonitorState],
) (infer.CheckResponse[spec.MonitorArgs], error) {
	return infer.CheckResponse[spec.MonitorArgs]{Inputs: req.Inputs, Failures: checkReference("poolId", balancer.Pool, req.Inputs.PoolID)}, nil
}

// Diff plans the changes. A replacement deletes first, because a pool has one monitor.
func (Monitor) Diff(_ context.Context, req infer.DiffRequest[spec.MonitorArgs, MonitorState]) (infer.DiffResponse, error) {
	return diffOfPart(change.Between(req.State.MonitorArgs, req.Inputs, req.Unknown), req.Autonamed, true), nil
}

// Create adds the monitor to its balancer.
func (Monitor) Create(ctx context.Context, req infer.CreateRequest[spec.MonitorArgs]) (infer.CreateResponse[MonitorState], error) {
	_, id, err := createPart(ctx, lifecycle.CreationFrom(ctx), "poolId", req.Inputs.PoolID, monitorPart(req.Inputs))
	return infer.CreateResponse[MonitorState]{ID: id.String(), Output: MonitorState{MonitorArgs: req.Inputs}}, err
}

// Read finds the monitor in its balancer's model.
func (Monitor) Read(ctx context.Context, req infer.ReadRequest[MonitorState]) (read infer.ReadResponse[MonitorState], _ error) {
	found, err := findPart(ctx, fleet.Current(ctx).Host, balancer.Monitor, req.ID)
	if found == nil {
		return read, err
	}
	read.ID, read.State.MonitorArgs = found.id.String(), spec.MonitorArgs{
		Name: spec.Name(found.Name), PoolID: found.id.poolID(found.Pool), Type: found.Protocol, Path: found.Path,
		Interval: found.Interval, Timeout: found.Timeout, Retries: found.Retries,
	}
	if req.State != nil { // It may give the domain by name.
		read.State.PoolID = req.State.PoolID
	}
	return read, err
}

// Update changes the monitor and reloads the balancer.
func (Monitor) Update(
	ctx context.Context, req infer.UpdateRequest[spec.MonitorArgs, MonitorState],
) (_ infer.UpdateResponse[MonitorState], err error) {
	if !req.DryRun {
		_, err = updatePart(ctx, fleet.Current(ctx).Host, req.ID, monitorPart(req.Inputs))
	}
	return infer.UpdateResponse[MonitorState]{Output: MonitorState{MonitorArgs: req.Inputs}}, err
}

// Delete removes the monitor from its balancer.
func (Monitor) Delete(ctx context.Context, req infer.DeleteRequest[MonitorState]) error {
	_, err := deletePart(ctx, fleet.Current(ctx).Host, balancer.Monitor, req.ID)
	return err
}
