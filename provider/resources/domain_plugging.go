package resources

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// plugging makes the changes that a running guest can take, to match its new saved definition.
type plugging struct {
	*domainUpdate
	running spec.DomainArgs
	live    []string       // the inputs that have something to plug
	pending change.Pending // what still needs a restart
	refused bool
}

// planPlugging compares only inputs that were edited, so that it never undoes what virsh did to the running VM alone.
func (u *domainUpdate) planPlugging() *plugging {
	recorded := u.instanceRecord.PendingInputs()
	p := &plugging{domainUpdate: u, pending: change.Pending{}}
	maps.Copy(p.pending, recorded)
	p.running = virtxml.DomainArgs(u.instance, u.instanceRecord, u.before.args)
	p.running.Memory = recorded.Memory(u.want.Memory)
	p.running.MaxMemory = spec.SizeOf(uint64(u.instance.Memory.Value) * spec.KiB)
	plan, _ := change.Domain(p.running, u.want, nil)
	for _, input := range change.PluggableInputs {
		if _, edited := recorded[input]; !edited {
			continue
		}
		p.live = append(p.live, input)
		if !plan.Only(change.Restart).Has(input) {
			delete(p.pending, input)
		}
	}
	return p
}

// run treats a refusal by the guest or by libvirt as no failure: the change is saved, and stays pending.
func (p *plugging) run(ctx context.Context) error {
	if len(p.live) == 0 {
		return nil
	}
	steps := map[string]func(context.Context) error{
		"vcpus": p.addVCPUs, "memory": p.addMemory, "disks": p.moveDisks, "interfaces": p.moveInterfaces,
	}
	for _, input := range p.live {
		if steps[input] == nil {
			continue
		}
		err := steps[input](ctx)
		if host.IsConnection(err) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if err != nil {
			infer.GetLogger(ctx).Warningf("%s could not be changed in the running VM: %v", input, err)
			p.pending[input], p.refused = p.instanceRecord.PendingInputs()[input], true
		}
	}
	var err error
	if p.instance, err = p.LiveAsDefined(ctx); err != nil {
		return err
	}
	return p.setPending(ctx, p.record, p.pending)
}

func (p *plugging) addVCPUs(ctx context.Context) error {
	if p.want.VCPUs <= p.running.VCPUs || p.want.VCPUs > p.running.VCPULimit() {
		return nil
	}
	if err := p.SetLiveVCPUs(ctx, p.want.VCPUs); err != nil {
		return err
	}
	// The agent refuses until the guest's kernel has noticed the new vCPUs.
	return p.followUp(ctx, "to use its new vCPUs", func(ctx context.Context, live *libvirtxml.Domain) bool {
		return !virtxml.AgentConnected(live) || p.BringVCPUsOnline(ctx, p.want.VCPUs) == nil
	})
}

func (p *plugging) addMemory(ctx context.Context) error {
	mib := p.want.Memory.WholeMiB()
	if mib <= p.running.Memory.WholeMiB() || mib > p.running.MemoryLimitMiB() {
		return nil
	}
	if err := p.SetLiveMemory(ctx, mib*spec.KiB); err != nil {
		return err
	}
	return p.followUp(ctx, "to take its new memory", func(_ context.Context, live *libvirtxml.Domain) bool {
		return uint64(live.CurrentMemory.Value) >= mib*spec.KiB
	})
}

const followUpPatience = 15 * time.Second

// followUp gives the guest a moment to take up what it has been given. It has it either way.
func (p *plugging) followUp(ctx context.Context, what string, done func(context.Context, *libvirtxml.Domain) bool) error {
	err := awaitLive(ctx, p.Domain, what, followUpPatience, func(ctx context.Context, live *libvirtxml.Domain) (bool, error) {
		return done(ctx, live), nil
	})
	if waiter.IsTimeout(err) && ctx.Err() == nil {
		infer.GetLogger(ctx).Warningf("domain %q has yet %s; check inside the guest", p.Name, what)
		return nil
	}
	return err
}

func isLive(move change.Move) bool { return move.Plan.Effect() == change.Live }

func (p *plugging) moveDisks(ctx context.Context) error {
	moves, _ := change.DiskMoves(p.running, p.want, nil)
	var errs []error
	var arriving []spec.DomainDisk
	for _, move := range moves {
		switch {
		case !isLive(move):
		case move.Old == change.Absent:
			arriving = append(arriving, p.want.Disks[move.Next])
		case move.Next != change.Absent && staysPlugged(p.running.Disks[move.Old], p.want.Disks[move.Next]):
			errs = append(errs, p.editDisk(ctx, p.running.Disks[move.Old], p.want.Disks[move.Next]))
		default:
			errs = append(errs, unplugDisk(ctx, p.Domain, string(p.running.Disks[move.Old].Target), p.want.ShutdownTimeout.Value()))
			if move.Next != change.Absent {
				arriving = append(arriving, p.want.Disks[move.Next])
			}
		}
	}
	// All leave before any arrives, since a volume may be moving between two targets.
	for _, disk := range arriving {
		errs = append(errs, plugDisk(ctx, p.Domain, *virtxml.DiskAt(p.saved, string(disk.Target))))
	}
	return errors.Join(errs...)
}

func staysPlugged(old, next spec.DomainDisk) bool {
	return next.Device == spec.DeviceCDROM || old.Source() == next.Source()
}

// editDisk changes the medium first, because libvirt wants the drive described as it was.
func (p *plugging) editDisk(ctx context.Context, old, next spec.DomainDisk) error {
	target := string(next.Target)
	if old.Source() != next.Source() {
		if err := p.changeMedium(ctx, target); err != nil {
			return err
		}
	}
	if change.Same(field.OrDefaults(old.Limits), field.OrDefaults(next.Limits)) {
		return nil
	}
	return p.SetLiveDiskLimits(ctx, target, field.OrDefaults(next.Limits))
}

func (p *plugging) changeMedium(ctx context.Context, target string) error {
	drive, saved := *virtxml.DiskAt(p.instance, target), virtxml.DiskAt(p.saved, target)
	driver := *saved.Driver
	drive.Driver, drive.Source, drive.Auth, drive.BackingStore = &driver, saved.Source, saved.Auth, nil
	return p.UpdateLive(ctx, &drive)
}

func (p *plugging) moveInterfaces(ctx context.Context) error {
	moves, _ := change.InterfaceMoves(p.running.Interfaces, p.want.Interfaces, nil)
	var errs []error
	for _, move := range moves {
		switch {
		case move.Plan.Effect() == change.Restart:
		case move.Next == change.Absent:
			errs = append(errs, p.unplugInterface(ctx, string(p.running.Interfaces[move.Old].MAC)))
		case move.Old == change.Absent:
			errs = append(errs, p.plugInterface(ctx, string(p.want.Interfaces[move.Next].MAC)))
		default:
			errs = append(errs, p.editInterface(ctx, p.running.Interfaces[move.Old], p.want.Interfaces[move.Next]))
		}
	}
	return errors.Join(errs...)
}

// laggingInterfaces lists the wanted interfaces that the running VM lacks, or has with another model or network.
func (p *plugging) laggingInterfaces() []spec.MAC {
	if _, pending := p.pending["interfaces"]; !pending {
		return nil
	}
	running := virtxml.DomainArgs(p.instance, p.instanceRecord, p.want).Interfaces
	var lagging []spec.MAC
	for _, nic := range p.want.Interfaces {
		if !slices.ContainsFunc(running, func(has spec.DomainInterface) bool { return change.Same(has, nic) }) {
			lagging = append(lagging, nic.MAC)
		}
	}
	return lagging
}

// editInterface plugs an interface in afresh where a new lease is awaited, because nothing else makes every guest
// ask for one.
func (p *plugging) editInterface(ctx context.Context, old, next spec.DomainInterface) error {
	mac := string(next.MAC)
	moved := virtxml.NetworkOf(p.instance, mac) != virtxml.NetworkOf(p.saved, mac) || old.Network == "" && old.Source() != next.Source()
	needsLease, err := p.needsNewLease(ctx, next, moved)
	if err != nil {
		return err
	}
	if !needsLease {
		old.Addresses, old.Hostname, old.Name, old.WaitForLease = next.Addresses, next.Hostname, next.Name, next.WaitForLease
		if !moved && change.Same(old, next) {
			return nil
		}
		nic := virtxml.AsUpdateOf(virtxml.InterfaceWith(p.saved, mac), virtxml.InterfaceWith(p.instance, mac))
		// A filter, VLAN or limit that the host refuses now, it would refuse on a new interface too, and the guest would have none.
		if err := p.UpdateLive(ctx, nic); !host.IsRefusal(err) || !moved && change.Same(old.Direct, next.Direct) {
			return err
		}
	}
	if err := p.unplugInterface(ctx, mac); err != nil {
		return err
	}
	return p.plugInterface(ctx, mac)
}

func (p *plugging) needsNewLease(ctx context.Context, nic spec.DomainInterface, moved bool) (bool, error) {
	if !nic.WaitsForAddress() || moved || len(nic.Addresses) == 0 {
		return nic.WaitsForAddress() && moved, nil
	}
	seen, err := lookForAddresses(ctx, p.Domain, []spec.DomainInterface{nic})
	held := seen.statuses[0].Addresses
	return slices.ContainsFunc(nic.Addresses, func(reserved spec.IP) bool {
		return firstOfFamily(held, reserved.Addr().Is6()) != "" && !slices.Contains(held, string(reserved))
	}), err
}

func (p *plugging) plugInterface(ctx context.Context, mac string) error {
	stale, err := p.leaseExpiries(ctx, mac)
	if err != nil {
		return err
	}
	p.instanceRecord.StaleLeases = append(p.instanceRecord.StaleLeases, stale...)
	nic := *virtxml.InterfaceWith(p.saved, mac)
	nic.Boot = nil
	return plug(ctx, p.Domain, &nic, &nic.Address)
}

func (p *plugging) unplugInterface(ctx context.Context, mac string) error {
	return unplug(ctx, p.Domain, fmt.Sprintf("interface %s", mac), p.want.ShutdownTimeout.Value(), func(live *libvirtxml.Domain) host.Device {
		if nic := virtxml.InterfaceWith(live, mac); nic != nil {
			return nic
		}
		return nil
	})
}
