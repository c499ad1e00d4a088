package domain

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file writes the saved definition of an existing domain. Users of virsh take no lock, so each write patches the
// text that libvirt has at that moment.

// errChangedMeanwhile says that nothing was written, because the definition is no longer the one that was read.
var errChangedMeanwhile = errors.New("something else keeps changing its definition; run the update again when that has finished")

// currentDefinitions are a domain's definitions just before a write.
type currentDefinitions struct {
	saved virtxml.DomainXML
	live  *libvirtxml.Domain // or nil
}

func (v *vm) readCurrent(ctx context.Context) (current currentDefinitions, err error) {
	if v.power != spec.ShutOff {
		if current.live, err = v.LiveAsDefined(ctx); err != nil {
			return current, err
		}
	}
	current.saved, err = v.SavedXML(ctx)
	return current, err
}

// define saves a version of the saved or the live definition, and gives its networks the entries that the record lists.
// It replaces the update's own edit, and keeps what other tools have changed.
func (v *vm) define(ctx context.Context, def *libvirtxml.Domain, record virtxml.Record) error {
	first, err := v.firstXML.Parse()
	if err != nil {
		return err
	}
	if err := virtxml.KeepSavedOnly(def, first, v.args.ExtraXML); err != nil {
		return err
	}
	current, err := v.readCurrent(ctx)
	if err != nil {
		return err
	}
	return v.defineOver(ctx, current, def, record)
}

// defineUnlessChanged is define for an edit that must be planned again if another tool came first, since both may have
// chosen the same disk target.
func (v *vm) defineUnlessChanged(ctx context.Context, def *libvirtxml.Domain, record virtxml.Record) error {
	current, err := v.readCurrent(ctx)
	if err != nil {
		return err
	}
	if current.saved != v.savedXML {
		return v.WrapError("update", errChangedMeanwhile)
	}
	if err := v.defineOver(ctx, current, def, record); err != nil {
		return err
	}
	v.editedXML, err = v.savedXML.WithoutLaterChanges(def)
	return err
}

func (v *vm) defineOver(ctx context.Context, current currentDefinitions, def *libvirtxml.Domain, record virtxml.Record) error {
	wantedEntries := record.Entries
	record.Entries = entriesOfEither(v.record.Entries, wantedEntries)
	doc, err := v.firstXML.With(def)
	if err != nil {
		return err
	}
	if base := cmp.Or(v.editedXML, v.firstXML); current.saved != base {
		if doc, err = current.saved.Patch(base, doc); err != nil {
			return err
		}
	}
	if doc, err = doc.Edit(record.WriteTo); err != nil {
		return err
	}
	if err := v.write(ctx, current, doc); err != nil {
		return err
	}
	v.record = record
	return v.setEntries(ctx, wantedEntries)
}

// write replaces the current saved definition, and reads the result back. Where it can, it uses the calls that set one
// value, since those cannot overwrite another tool's change.
func (v *vm) write(ctx context.Context, current currentDefinitions, doc virtxml.DomainXML) error {
	if !v.transient && current.saved.DiffersOnlyInSettings(doc) {
		if err := v.SetSavedSettings(ctx, current.saved, doc); err != nil {
			return err
		}
		return v.readSaved(ctx)
	}
	if err := v.Redefine(ctx, doc); err != nil {
		return err
	}
	if err := v.readSaved(ctx); err != nil {
		return err
	}
	return v.keepLiveChanges(ctx, current.live)
}

// keepLiveChanges saves again what another tool did to the running VM while a define was under way.
func (v *vm) keepLiveChanges(ctx context.Context, before *libvirtxml.Domain) error {
	if before == nil {
		return nil
	}
	after, err := v.LiveAsDefined(ctx)
	if err != nil {
		return err
	}
	var kept []string
	doc, err := v.savedXML.Edit(func(def *libvirtxml.Domain) error {
		kept = virtxml.KeepLiveChanges(def, before, after)
		return nil
	})
	if err != nil || len(kept) == 0 {
		return err
	}
	infer.GetLogger(ctx).Warningf("something else changed %s of the running domain %q during this update, so the saved "+
		"definition gets that change too; undo it there if it was meant to last only until the next boot", strings.Join(kept, ", "), v.Name)
	return v.write(ctx, currentDefinitions{saved: v.savedXML, live: after}, doc)
}

// readSaved reads the saved definition.
func (v *vm) readSaved(ctx context.Context) error {
	doc, err := v.SavedXML(ctx)
	if err != nil {
		return err
	}
	def, err := doc.Parse()
	if err != nil {
		return v.WrapError("read", err)
	}
	v.saved, v.savedXML, v.firstXML = def, doc, cmp.Or(v.firstXML, doc)
	return nil
}

// editSaved patches the saved definition as it was last read, if edit reports that it has changed something.
func (v *vm) editSaved(ctx context.Context, edit func(*libvirtxml.Domain) bool) error {
	var changed bool
	doc, err := v.savedXML.Edit(func(def *libvirtxml.Domain) error {
		changed = edit(def)
		return nil
	})
	if err != nil || !changed {
		return err
	}
	if err := v.Redefine(ctx, doc); err != nil {
		return err
	}
	return v.readSaved(ctx)
}
