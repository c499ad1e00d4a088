package domain

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Snapshot is a point that a domain can be taken back to, stored inside its qcow2 disks. That of a running domain holds
// its memory too, and the guest is paused while that is written.
//
// A new `revert` takes the domain back to it, which the preview announces with a warning that begins `revert required:`.
// Import one as `DOMAIN/NAME`.
type Snapshot struct{}

// SnapshotState is a Snapshot's outputs.
type SnapshotState struct {
	spec.SnapshotArgs
	lifecycle.Stamp

	// When the snapshot was taken, in RFC 3339 form.
	CreatedAt string `pulumi:"createdAt"`
	// Whether it holds the guest's memory, so that a revert resumes the guest instead of leaving it off.
	HasMemory bool `pulumi:"hasMemory"`
	// The targets of the disks that it holds, such as `vda`. Read-only disks are left out.
	Disks []string `pulumi:"disks"`

	DomainName string `pulumi:"__domainName"`
	// Token is the one in the snapshot's definition. One that another tool or the first release took has none.
	Token string `pulumi:"__token,optional"`
	// Sources has the source of each of Disks, by target.
	Sources map[string]string `pulumi:"__sources,optional"`
}

func (s *SnapshotState) observe(domain host.Domain, snapshot virtxml.Snapshot) {
	s.Name, s.Description, s.DomainName = spec.Name(snapshot.Name), snapshot.Description, domain.Name
	s.CreatedAt, s.HasMemory, s.Disks = snapshot.Created().Format(time.RFC3339), snapshot.Memory.Kind == "internal", snapshot.Targets()
	s.Token, s.Sources = snapshot.Token(), snapshot.Sources()
}

// is reports whether the snapshot is the state's, and not a later one of the same name. A snapshot has no UUID, so it
// compares the token. It compares the time too, because one that is taken after a revert to this one has the same token.
func (s *SnapshotState) is(snapshot virtxml.Snapshot) bool {
	return (s.Token == "" || s.Token == snapshot.Token()) && s.CreatedAt == snapshot.Created().Format(time.RFC3339)
}

// Diff plans the changes. Another spelling of the same domain takes no new snapshot.
func (Snapshot) Diff(ctx context.Context, req infer.DiffRequest[spec.SnapshotArgs, SnapshotState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.SnapshotArgs, req.Inputs, req.Unknown)
	if lifecycle.NamesParent(ctx, req.Inputs.DomainID, req.ID, req.State.DomainName) {
		plan.Set("domainId", change.None, "")
	}
	if req.Inputs.Revert == "" && !req.Unknown.Covers("revert") {
		plan.Set("revert", change.None, "")
	}
	h := cmp.Or(fleet.From(ctx).SeenDomain(lifecycle.ParentOf(req.ID)), fleet.Current(ctx)).Host
	warnOfLostSnapshot(ctx, h, req.State)
	warnOfBlockedMove(ctx, h, req.ID, req.State)
	return lifecycle.DiffOf(plan, false), nil
}

// Create takes the snapshot. It holds the domain's lock, so that it never catches one of this run's edits halfway.
func (Snapshot) Create(ctx context.Context, req infer.CreateRequest[spec.SnapshotArgs]) (infer.CreateResponse[SnapshotState], error) {
	created := infer.CreateResponse[SnapshotState]{Output: SnapshotState{SnapshotArgs: req.Inputs}}
	creation := lifecycle.CreationFrom(ctx)
	domain, err := creation.Host().Domain(ctx, req.Inputs.DomainID)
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
		return created, lifecycle.WithReplaceHint(lifecycle.NameTaken("Snapshot", name, created.ID))
	} else if !host.IsNotFound(err) {
		return created, err
	}
	if err := checkNameFreeInDisks(ctx, domain, name); err != nil {
		return created, err
	}
	if err := takeSnapshot(ctx, creation, domain, created.ID, req.Inputs); err != nil {
		return created, err
	}
	snapshot, err := domain.Snapshot(ctx, name)
	created.Output.observe(domain, snapshot)
	return created, err
}

// takeSnapshot marks the domain with a new token, takes the snapshot, which captures that, and takes the mark away.
func takeSnapshot(ctx context.Context, creation *lifecycle.Creation, domain host.Domain, id string, args spec.SnapshotArgs) error {
	mark := virtxml.SnapshotMark{Name: string(args.Name), Token: lifecycle.NewToken()}
	work := &snapshotWork{ID: id, Token: mark.Token}
	if err := creation.RecordIntent(ctx, work); err != nil {
		return err
	}
	if err := setSnapshotMark(ctx, domain, mark.XML()); err != nil {
		return err
	}
	infer.GetLogger(ctx).InfoStatus("taking a snapshot of " + domain.Name)
	if err := domain.TakeSnapshot(ctx, mark.Name, args.Description); err != nil {
		if host.IsConnection(err) || ctx.Err() != nil {
			work.awaitedMark = mark.XML()
		}
		return explainRefusedSnapshot(ctx, domain, err)
	}
	return setSnapshotMark(ctx, domain, "")
}

// setSnapshotMark sets the mark, or removes it for an empty doc. A transient domain takes none, and its snapshots go without.
func setSnapshotMark(ctx context.Context, domain host.Domain, doc string) error {
	err := domain.SetMetadata(ctx, virtxml.SnapshotPrefix, virtxml.SnapshotNamespace, doc)
	if !host.IsRefusal(err) {
		return err
	}
	if persistent, readErr := domain.Persistent(ctx); readErr == nil && !persistent {
		return nil
	}
	return err
}

func explainRefusedSnapshot(ctx context.Context, domain host.Domain, failure error) error {
	if !host.IsRefusal(failure) {
		return failure
	}
	if def, err := domain.Live(ctx); err == nil {
		if obstacles := virtxml.SnapshotObstacles(def); len(obstacles) > 0 {
			return fmt.Errorf("domainId: %w; %s", failure, strings.Join(obstacles, "; "))
		}
	}
	return failure
}

// Adopt takes the snapshot that an interrupted run took, since the domain may have changed since then.
func (Snapshot) Adopt(
	ctx context.Context, req infer.CreateRequest[spec.SnapshotArgs], left lifecycle.Leftover,
) (adopted infer.CreateResponse[SnapshotState], _ error) {
	h := fleet.Current(ctx).Host
	work, isSnapshot := left.Work.(*snapshotWork)
	if !isSnapshot {
		return adopted, nil
	}
	if err := work.setMark(ctx, h, ""); err != nil {
		return adopted, err
	}
	domain, snapshot, err := findSnapshot(ctx, h, work.ID)
	if err != nil || !work.took(snapshot) {
		return adopted, host.IgnoreNotFound(err)
	}
	adopted.ID, adopted.Output.SnapshotArgs = work.ID, req.Inputs
	adopted.Output.observe(domain, snapshot)
	return adopted, nil
}

// snapshotWork is a snapshot that is being taken.
type snapshotWork struct {
	ID    string `json:"id"`
	Token string `json:"token,omitempty"`
	// awaitedMark is the domain's mark, if this run's call for the snapshot was cut off and may yet be carried out.
	awaitedMark string
}

func (*snapshotWork) Kind() string { return "snapshot" }

func (w *snapshotWork) CreatedID() string { return w.ID }

// took reports whether the snapshot is this work's. Without a token nothing proves that.
func (w *snapshotWork) took(snapshot virtxml.Snapshot) bool {
	return w.Token != "" && w.Token == snapshot.Token()
}

// Undo deletes the snapshot. While that may yet be taken it leaves the mark, or the next run could not tell whose it is.
func (w *snapshotWork) Undo(ctx context.Context, h *host.Host) error {
	if w.awaitedMark != "" {
		if err := w.setMark(ctx, h, w.awaitedMark); err != nil {
			return err
		}
		if _, _, err := findSnapshot(ctx, h, w.ID); err != nil {
			return host.IgnoreNotFound(err)
		}
	}
	if err := w.setMark(ctx, h, ""); err != nil {
		return err
	}
	return deleteSnapshot(ctx, h, w.ID, w.took)
}

// setMark is setSnapshotMark for the work's domain, which may be gone. libvirt first lets a snapshot in progress finish.
func (w *snapshotWork) setMark(ctx context.Context, h *host.Host, doc string) error {
	domain, err := h.Domain(ctx, lifecycle.ParentOf(w.ID))
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return host.IgnoreNotFound(setSnapshotMark(ctx, domain, doc))
}

func findSnapshot(ctx context.Context, h *host.Host, id string) (host.Domain, virtxml.Snapshot, error) {
	domainID, name, _ := strings.Cut(id, "/")
	if domainID == "" || name == "" {
		return host.Domain{}, virtxml.Snapshot{}, fmt.Errorf("%q does not name a snapshot; write DOMAIN/NAME", id)
	}
	domain, err := h.Domain(ctx, domainID)
	if err != nil {
		return domain, virtxml.Snapshot{}, err
	}
	snapshot, err := domain.Snapshot(ctx, name)
	return domain, snapshot, err
}

// Read finds the snapshot. It counts as gone when another has taken its name.
func (Snapshot) Read(ctx context.Context, req infer.ReadRequest[SnapshotState]) (infer.ReadResponse[SnapshotState], error) {
	var read infer.ReadResponse[SnapshotState]
	domain, snapshot, err := findSnapshot(ctx, fleet.Current(ctx).Host, req.ID)
	state := field.OrDefaults(req.State)
	switch {
	case err != nil:
		return read, host.IgnoreNotFound(err)
	case state.CreatedAt != "" && !state.is(snapshot):
		return read, nil
	case snapshot.External():
		return read, fmt.Errorf("snapshot %q is external, and a Snapshot can only be internal; manage it with virsh", snapshot.Name)
	case state.DomainID == "":
		state.DomainID = domain.ID()
	}
	state.observe(domain, snapshot)
	return infer.ReadResponse[SnapshotState]{ID: domain.ID() + "/" + snapshot.Name, State: state}, warnOfDepartedDisks(ctx, domain, snapshot)
}

// Update changes the description, and reverts the domain.
func (Snapshot) Update(
	ctx context.Context, req infer.UpdateRequest[spec.SnapshotArgs, SnapshotState],
) (infer.UpdateResponse[SnapshotState], error) {
	updated := infer.UpdateResponse[SnapshotState]{Output: req.State}
	updated.Output.SnapshotArgs = req.Inputs
	hosts := fleet.From(ctx)
	reverts := req.Unknown.Covers("revert") || (req.Inputs.Revert != "" && req.Inputs.Revert != req.State.Revert)
	if reverts {
		if err := announceRevert(ctx, hosts, req.ID, req.State); err != nil {
			return updated, err
		}
	}
	if req.DryRun || (!reverts && req.Inputs.Description == req.State.Description) {
		return updated, nil
	}
	domain, snapshot, err := findSnapshot(ctx, fleet.Current(ctx).Host, req.ID)
	if host.IsNotFound(err) || (err == nil && !req.State.is(snapshot)) {
		return updated, lifecycle.NoLongerExists("snapshot", req.State.Name)
	}
	if err == nil {
		err = describeSnapshot(ctx, domain, snapshot, req.Inputs.Description)
	}
	if err != nil || !reverts {
		return updated, err
	}
	return updated, revertDomain(ctx, fleet.Current(ctx), domain, snapshot)
}

func describeSnapshot(ctx context.Context, domain host.Domain, snapshot virtxml.Snapshot, description string) error {
	if snapshot.Description == description {
		return nil
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return domain.DescribeSnapshot(ctx, snapshot.Name, description)
}

// Delete deletes the snapshot, and leaves the domain as it is now.
func (Snapshot) Delete(ctx context.Context, req infer.DeleteRequest[SnapshotState]) error {
	return deleteSnapshot(ctx, fleet.Current(ctx).Host, req.ID, req.State.is)
}

// deleteSnapshot deletes the snapshot with this ID if ours accepts it, and otherwise warns.
func deleteSnapshot(ctx context.Context, h *host.Host, id string, ours func(virtxml.Snapshot) bool) error {
	domain, snapshot, err := findSnapshot(ctx, h, id)
	if err != nil {
		return host.IgnoreNotFound(err)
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
	if err = host.IgnoreNotFound(freeSnapshot(ctx, domain, snapshot)); host.IsRefusal(err) {
		return fmt.Errorf("%w; to forget it and leave its data, run `virsh snapshot-delete --metadata %s %s`", err, domain.Name, snapshot.Name)
	}
	return err
}
