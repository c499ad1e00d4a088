package domain

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// replacement is a new VM in an old one's place. It decides whether that is allowed, and is pure.
type replacement struct {
	old DomainState
	// input is the one that causes it. For "disks", the engine deletes a volume first and the VM before that.
	input string
}

func (r replacement) forVolume() bool { return r.input == "disks" }

// erases names the data that only the old VM has. Its guest may be unable to boot or to unlock its disks without that.
func (r replacement) erases() string {
	var lost []string
	if firmware := r.old.EffectiveFirmware(); firmware.Type == spec.UEFI && !virtxml.NVRAMFileOutlives(string(firmware.NVRAM)) {
		lost = append(lost, "UEFI variables")
	}
	if r.old.TPM != nil {
		lost = append(lost, "TPM state")
	}
	return strings.Join(lost, " and ")
}

func allowsReplace(defaults fleet.Defaults, args spec.DomainArgs) bool {
	return *cmp.Or(args.AllowReplace, &defaults.AllowReplace)
}

// refusal says why these inputs do not allow the replacement, or nothing if they do.
func (r replacement) refusal(defaults fleet.Defaults, inputs spec.DomainArgs) string {
	const (
		volumeGoesFirst = "a volume of domain %q must be deleted before it can be replaced, which takes the VM with it"
		keepTheVM       = "give the new volume another name, and only that disk changes"
	)
	allowed, policy := allowsReplace(defaults, inputs), restartPolicyOf(defaults, inputs)
	switch {
	case r.forVolume() && !allowed && r.erases() != "":
		return fmt.Sprintf(volumeGoesFirst+" and erases its %s; %s; or first set allowReplace on the domain in an update of its own",
			r.old.Name, r.erases(), keepTheVM)
	case r.forVolume() && r.old.Running && policy != spec.RestartIfNeeded:
		return fmt.Sprintf(volumeGoesFirst+", but its restartPolicy is %q; %s; or first deploy restartPolicy \"ifNeeded\"",
			r.old.Name, policy, keepTheVM)
	case allowed:
		return ""
	case r.erases() != "":
		return fmt.Sprintf("changing %s replaces domain %q and erases its %s; undo the change, or set allowReplace to accept that",
			r.input, r.old.Name, r.erases())
	case r.old.Running && policy == spec.RestartNever:
		return fmt.Sprintf("changing %s replaces the running domain %q, but its restartPolicy is \"never\"; undo the change, or "+
			"set allowReplace to accept that", r.input, r.old.Name)
	default:
		return ""
	}
}

// warning says what the new VM will not have.
func (r replacement) warning() string {
	warning := fmt.Sprintf("domain %q is replaced to change %s, so it gets a new UUID, and may get new MACs",
		r.old.Name, r.input)
	if r.erases() != "" {
		warning += "; that erases its " + r.erases()
	}
	return warning
}

// announce tells the user, the domain's snapshots and its deletion of a replacement that goes ahead with these inputs.
func (r replacement) announce(ctx context.Context, hosts *fleet.Fleet, next spec.DomainArgs) {
	h := fleet.Current(ctx).Host
	infer.GetLogger(ctx).Warningf("%s", r.warning())
	noteSnapshotLoss(h, r.old.Name, snapshotLoss{replaced: true})
	planned := plannedReplacement{next: next, allowed: allowsReplace(hosts.Defaults, next), elsewhere: next.HostName != r.old.HostName}
	host.Local[plannedReplacements](h).Store(r.old.Name, planned)
}

// earlyReplacements holds, by URN, the replacements that Diff has allowed for an unknown input. Before the engine deletes
// something that a domain refers to, it asks with the stored inputs, and shows the program's only afterwards, as those of
// a new resource. Check then judges them too, so that a preview fails for an edit that takes the consent back.
type earlyReplacements struct{ sync.Map }

// checkReplacement refuses a replacement that is not allowed, and announces one that is.
func checkReplacement(ctx context.Context, hosts *fleet.Fleet, req infer.CheckRequest[spec.DomainArgs, DomainState]) []field.Failure {
	if req.State == nil {
		early, _ := host.Local[earlyReplacements](hosts.Default().Host).Load(infer.GetOrigin(ctx).URN)
		if r, found := early.(replacement); found {
			return r.failures(hosts.Defaults, req)
		}
		return nil
	}
	noteSnapshotLoss(fleet.Current(ctx).Host, req.State.Name, snapshotLoss{targets: departingDisks(req.State.Disks, req.Inputs.Disks)})
	// An unknown value may well turn out the same, and is judged when it is known.
	replacing := planUpdate(hosts.Defaults, *req.State, req.Inputs, req.Unknown).changes.Only(change.Replace).Without(req.Unknown...)
	if len(replacing) == 0 {
		return nil
	}
	r := replacement{old: *req.State, input: replacing[0].Path}
	failures := r.failures(hosts.Defaults, req)
	if len(failures) == 0 {
		r.announce(ctx, hosts, req.Inputs)
	}
	return failures
}

// failures returns the refusal, if there is one, as a Check failure. An unknown allowReplace is judged when it is known.
func (r replacement) failures(defaults fleet.Defaults, req infer.CheckRequest[spec.DomainArgs, DomainState]) []field.Failure {
	if reason := r.refusal(defaults, req.Inputs); reason != "" && !req.Unknown.Covers("allowReplace") {
		return []field.Failure{{Property: r.input, Reason: reason}}
	}
	return nil
}

// holdBackReplacement keeps an unknown input from replacing a VM without consent. The engine would otherwise delete the
// VM along with the resource that the input comes from, before Check has seen the value.
func holdBackReplacement(ctx context.Context, hosts *fleet.Fleet, req infer.DiffRequest[spec.DomainArgs, DomainState], plan change.Plan) {
	for _, c := range plan.Only(change.Replace) {
		switch r := (replacement{old: req.State, input: c.Path}); {
		case !req.Unknown.Covers(c.Path):
		case r.refusal(hosts.Defaults, req.Inputs) != "":
			plan.Set(c.Path, change.None, "")
		default:
			r.announceEarly(ctx, hosts, req)
		}
	}
}

// announceEarly notes and announces a replacement that Check has not judged.
func (r replacement) announceEarly(ctx context.Context, hosts *fleet.Fleet, req infer.DiffRequest[spec.DomainArgs, DomainState]) {
	next := r.old.DomainArgs
	if !req.Unknown.Touches("firmware") {
		next.Firmware = req.Inputs.Firmware // From 9.2 on, the state has an NVRAM path that the program does not ask for.
	}
	if _, again := host.Local[earlyReplacements](hosts.Default().Host).LoadOrStore(infer.GetOrigin(ctx).URN, r); !again {
		r.announce(ctx, hosts, next)
	}
}

// diffForDeletedVolume answers the engine when it must delete a volume before it can replace it. It asks dependents
// with their disks unknown and without a Check, and deletes first those that answer "replace".
func diffForDeletedVolume(defaults fleet.Defaults, state DomainState) (infer.DiffResponse, error) {
	if reason := (replacement{old: state, input: "disks"}).refusal(defaults, state.DomainArgs); reason != "" {
		return infer.DiffResponse{}, fmt.Errorf("disks: %s", reason)
	}
	return lifecycle.DiffOf(change.Plan{{Path: "disks", Effect: change.Replace}}, true), nil
}
