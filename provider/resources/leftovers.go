package resources

import (
	"context"
	"encoding/json"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal"
)

// This file deals with the journal's entries from earlier runs.

func workOf(note journal.Note) undoable {
	var w work
	if json.Unmarshal(note.Work, &w) != nil {
		return nil
	}
	return w.kind()
}

func undoLeftoversOf(ctx context.Context, urn string) error {
	return settleEntries(ctx, urn, func(note journal.Note, _ undoable) bool { return note.URN == urn }, undoNoted)
}

// undoLeftoversInStack spares what the engine has recorded although its entry could not be erased.
func undoLeftoversInStack(ctx context.Context, urn string) error {
	unrecorded := func(_ journal.Note, w undoable) bool {
		for id := range configOf(ctx).recorded.Range {
			if w.makes(id.(string)) {
				return false
			}
		}
		return true
	}
	return settleEntries(ctx, urn, unrecorded, undoNoted)
}

func undoNoted(ctx context.Context, note journal.Note) error {
	infer.GetLogger(ctx).InfoStatus("removing what an interrupted update left of " + note.URN)
	return workOf(note).undo(ctx, period{note.Started, note.Beat})
}

// keepRecorded erases the entry of an object that the engine has in its state after all, or has imported.
func keepRecorded(ctx context.Context, urn, id string) error {
	keep := func(context.Context, journal.Note) error { return nil }
	return settleEntries(ctx, urn, func(_ journal.Note, w undoable) bool { return w.makes(id) }, keep)
}

// settleEntries passes over kinds of work that only a later release knows. A leftover that will not go is no reason to
// fail another operation; its entry stays for the next try.
func settleEntries(
	ctx context.Context, urn string, chosen func(journal.Note, undoable) bool, finish func(context.Context, journal.Note) error,
) error {
	entries, err := configOf(ctx).journal.InStack(ctx, urn)
	if err != nil {
		return err
	}
	logger := infer.GetLogger(ctx)
	for _, entry := range entries {
		if w := workOf(entry.Note); w == nil || !chosen(entry.Note, w) {
			continue
		}
		err := entry.Settle(ctx, logger.InfoStatus, finish)
		if host.IsConnection(err) || ctx.Err() != nil {
			return err
		}
		if err != nil {
			logger.Warningf("what an interrupted update left of %s could not be removed yet: %v", entry.URN, err)
		}
	}
	return nil
}
