package resources

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// launch starts QEMU. The default console log is only a guess at the host's layout, so it gives way if libvirt cannot
// open it, as when libvirt is installed under another prefix.
func (vm *domainView) launch(ctx context.Context) error {
	refusal := vm.Start(ctx)
	if !host.IsRefusal(refusal) {
		return refusal
	}
	def, err := vm.Saved(ctx)
	if err != nil {
		return errors.Join(refusal, err)
	}
	log := virtxml.DropDefaultConsoleLog(def, hostOf(ctx).DomainLogDir())
	if log == "" || !strings.Contains(refusal.Error(), log) {
		return refusal
	}
	if _, err := hostOf(ctx).DefineDomain(ctx, def); err != nil {
		return errors.Join(refusal, err)
	}
	vm.saved = def
	infer.GetLogger(ctx).Warningf("domain %q goes without a console log, because libvirt cannot open it (%v)", vm.Name, refusal)
	return vm.Start(ctx)
}

// whereToLook tells how to see what the guest wrote on its console.
func (vm *domainView) whereToLook(ctx context.Context) string {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	def, err := vm.Live(ctx)
	if err != nil {
		def = vm.saved
	}
	if log := virtxml.ConsoleLog(def); log != "" {
		return fmt.Sprintf("its console log is %s on the hypervisor", log)
	}
	return fmt.Sprintf("it has no console log, so look with `virsh console %s`", vm.Name)
}
