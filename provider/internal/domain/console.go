package domain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// launch starts QEMU. If libvirt cannot open the default console log even once it has made its log directory, launch drops
// the log and starts again. The directory is only a guess, which is wrong when libvirt is installed under another prefix.
func (v *vm) launch(ctx context.Context) error {
	refusal := v.Start(ctx)
	if !host.IsRefusal(refusal) {
		return refusal
	}
	saved, err := v.SavedXML(ctx)
	if err != nil {
		return errors.Join(refusal, err)
	}
	var log string
	doc, err := saved.Edit(func(def *libvirtxml.Domain) error {
		log = virtxml.DropDefaultConsoleLog(def, v.Host().DomainLogDir())
		return nil
	})
	if err != nil {
		return errors.Join(refusal, err)
	}
	if log == "" || !strings.Contains(refusal.Error(), log) {
		return refusal
	}
	if strings.Contains(refusal.Error(), "No such file or directory") {
		_ = v.Host().MakeDomainLogDir(ctx) // The start tells whether that has helped.
		if refusal = v.Start(ctx); !host.IsRefusal(refusal) || !strings.Contains(refusal.Error(), log) {
			return refusal
		}
	}
	if err := v.write(ctx, currentDefinitions{saved: saved}, doc); err != nil {
		return errors.Join(refusal, err)
	}
	infer.GetLogger(ctx).Warningf("domain %q goes without a console log, because libvirt cannot open it (%v)", v.Name, refusal)
	return v.Start(ctx)
}

// consoleHint tells how to see what the guest wrote on its console.
func (v *vm) consoleHint(ctx context.Context) string {
	ctx, cancel := lifecycle.CleanupContext(ctx)
	defer cancel()
	def, err := v.Live(ctx)
	if err != nil {
		def = v.saved
	}
	if log := virtxml.ConsoleLog(def); log != "" {
		return fmt.Sprintf("its console log is %s on the hypervisor", log)
	}
	return fmt.Sprintf("it has no console log, so look with `virsh console %s`", v.Name)
}
