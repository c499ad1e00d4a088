package resources

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Snapshot is a point that a domain can be taken back to, stored inside its qcow2 disks. That of a running domain holds
// its memory too, and the guest is paused while that is written.
//
// The provider never reverts to it; `virsh snapshot-revert` does. Import one as `DOMAIN/NAME`.
type Snapshot struct{}

// SnapshotState is a Snapshot's outputs.
type SnapshotState struct {
	spec.SnapshotArgs
	Placement

	// When the snapshot was taken, in RFC 3339 form.
	CreatedAt string `pulumi:"createdAt"`
	// Whether it holds the guest's memory, so that a revert resumes the guest instead of leaving it off.
	HasMemory bool `pulumi:"hasMemory"`
	// The targets of the disks that it holds, such as `vda`. Read-only disks are left out.
	Disks []string `pulumi:"disks"`

	DomainName string `pulumi:"__domainName"`
}

func (s *SnapshotState) observe(domain host.Domain, snapshot virtxml.Snapshot) {
	s.Name, s.Description, s.DomainName = spec.Name(snapshot.Name), snapshot.Description, domain.Name
	s.CreatedAt, s.HasMemory, s.Disks = snapshot.Created().Format(time.RFC3339), snapshot.Memory.Kind == "internal", snapshot.Targets()
}

// is tells the snapshot from a later one of the same name, since a snapshot has no UUID.
func (s *SnapshotState) is(snapshot virtxml.Snapshot) bool {
	return s.CreatedAt == snapshot.Created().Format(time.RFC3339)
}

// Diff never takes a new snapshot because the same domain is named in another way.
func (Snapshot) Diff(_ context.Context, req infer.DiffRequest[spec.SnapshotArgs, SnapshotState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.SnapshotArgs, req.Inputs, req.Unknown)
	if namesParent(req.Inputs.DomainID, req.ID, req.State.DomainName) {
		plan.Set("domainId", change.None, "")
	}
	return diffOf(plan, false), nil
}

// Create holds the domain's lock, so that it never catches one of this run's edits halfway.
func (s Snapshot) Create(ctx context.Context, req infer.CreateRequest[spec.SnapshotArgs]) (infer.CreateResponse[SnapshotState], error) {
	created := infer.CreateResponse[SnapshotState]{Output: SnapshotState{SnapshotArgs: req.Inputs}}
	domain, err := hostOf(ctx).Domain(ctx, req.Inputs.DomainID)
	if host.IsNotFound(err) {
		return created, fmt.Errorf("domainId: there is no domain %q; give the id of a Domain, or a domain's name", req.Inputs.DomainID)
	}
	if err != nil {
		return created, err
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return created, err
	}
	defer unlock()
	name := string(req.Inputs.Name)
	created.ID = domain.ID() + "/" + name
	if _, err := domain.Snapshot(ctx, name); err == nil {
		return created, fmt.Errorf("%w (%s)", nameTaken("Snapshot", name, created.ID), replaceHint)
	} else if !host.IsNotFound(err) {
		return created, err
	}
	if err := s.take(ctx, domain, created.ID, req.Inputs); err != nil {
		return created, err
	}
	snapshot, err := domain.Snapshot(ctx, name)
	created.Output.observe(domain, snapshot)
	return created, err
}

func (Snapshot) take(ctx context.Context, domain host.Domain, id string, args spec.SnapshotArgs) error {
	if err := intend(ctx, work{Snapshot: &snapshotWork{ID: id}}); err != nil {
		return err
	}
	infer.GetLogger(ctx).InfoStatus("taking a snapshot of " + domain.Name)
	err := domain.TakeSnapshot(ctx, string(args.Name), args.Description)
	if !host.IsRefusal(err) {
		return err
	}
	retract(ctx)
	if def, readErr := domain.Live(ctx); readErr == nil {
		if obstacles := virtxml.SnapshotObstacles(def); len(obstacles) > 0 {
			return fmt.Errorf("domainId: %w; %s", err, strings.Join(obstacles, "; "))
		}
	}
	return err
}

type snapshotWork struct {
	ID string `json:"id"`
}

func (w *snapshotWork) makes(id string) bool { return id == w.ID }

func (w *snapshotWork) undo(ctx context.Context, during period) error {
	return deleteSnapshot(ctx, w.ID, func(found virtxml.Snapshot) bool { return during.includes(found.Created()) })
}

func findSnapshot(ctx context.Context, id string) (host.Domain, virtxml.Snapshot, error) {
	domainID, name, _ := strings.Cut(id, "/")
	if domainID == "" || name == "" {
		return host.Domain{}, virtxml.Snapshot{}, fmt.Errorf("%q does not name a snapshot; write DOMAIN/NAME", id)
	}
	domain, err := hostOf(ctx).Domain(ctx, domainID)
	if err != nil {
		return domain, virtxml.Snapshot{}, err
	}
	snapshot, err := domain.Snapshot(ctx, name)
	return domain, snapshot, err
}

// Read counts a snapshot as gone when another has taken its name.
func (Snapshot) Read(ctx context.Context, req infer.ReadRequest[SnapshotState]) (infer.ReadResponse[SnapshotState], error) {
	var read infer.ReadResponse[SnapshotState]
	domain, snapshot, err := findSnapshot(ctx, req.ID)
	state := field.OrDefaults(req.State)
	switch {
	case err != nil:
		return read, unlessGone(err)
	case state.CreatedAt != "" && !state.is(snapshot):
		return read, nil
	case snapshot.External():
		return read, fmt.Errorf("snapshot %q is external, and a Snapshot can only be internal; manage it with virsh", snapshot.Name)
	case state.DomainID == "":
		state.DomainID = domain.ID()
	}
	state.observe(domain, snapshot)
	return infer.ReadResponse[SnapshotState]{ID: domain.ID() + "/" + snapshot.Name, State: state}, nil
}

// Update changes the description.
func (Snapshot) Update(
	ctx context.Context, req infer.UpdateRequest[spec.SnapshotArgs, SnapshotState],
) (infer.UpdateResponse[SnapshotState], error) {
	updated := infer.UpdateResponse[SnapshotState]{Output: req.State}
	updated.Output.SnapshotArgs = req.Inputs
	if req.DryRun || req.Inputs.Description == req.State.Description {
		return updated, nil
	}
	domain, snapshot, err := findSnapshot(ctx, req.ID)
	if host.IsNotFound(err) || err == nil && !req.State.is(snapshot) {
		return updated, fmt.Errorf("snapshot %q no longer exists; run `pulumi up --refresh` to take a new one", req.State.Name)
	}
	if err != nil {
		return updated, err
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return updated, err
	}
	defer unlock()
	return updated, domain.DescribeSnapshot(ctx, snapshot.Name, req.Inputs.Description)
}

// Delete leaves the domain as it is now.
func (Snapshot) Delete(ctx context.Context, req infer.DeleteRequest[SnapshotState]) error {
	return deleteSnapshot(ctx, req.ID, req.State.is)
}

func deleteSnapshot(ctx context.Context, id string, ours func(virtxml.Snapshot) bool) error {
	domain, snapshot, err := findSnapshot(ctx, id)
	if err != nil {
		return unlessGone(err)
	}
	if !ours(snapshot) {
		infer.GetLogger(ctx).Warningf("the snapshot %q of domain %q was taken by something else, so it is left alone", snapshot.Name, domain.Name)
		return nil
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err = unlessGone(domain.DeleteSnapshot(ctx, snapshot.Name)); host.IsRefusal(err) {
		return fmt.Errorf("%w; if the disks that held it are gone, run `virsh snapshot-delete --metadata %s %s`", err, domain.Name, snapshot.Name)
	}
	return err
}
