package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file mixes the provider's edits of one VM with what other tools do to it, in a seeded random order.

// sharedVM is a VM with no system, which one stack declares, a second attaches a disk to, and other tools work on. Each
// disk's serial is the name of its Volume. All but the first are SCSI disks, which need no guest to be unplugged.
type sharedVM struct {
	*harness.Stack
	second *harness.Stack
	marks  *harness.Markers
	random *rand.Rand
	count  int

	running  bool
	disks    []props  // the Domain's
	attached []string // by the stack's VolumeAttachments
	visitor  string   // the second stack's disk, if it has one
	foreign  []string // attached by hand
	// unsaved is set while the running VM alone has the newest file of a disk. Whoever stops it then loses data, unless
	// that is the provider.
	unsaved bool
	// outsiderXML lists what other tools have added to the saved definition.
	outsiderXML []string
}

// sharedStep is one thing that can happen to the VM. One without a condition always can.
type sharedStep struct {
	name string
	when func(*sharedVM) bool
	run  func(*sharedVM)
}

const maxDisksOfAKind = 3

var ourSteps = []sharedStep{
	{name: "edit the description", run: func(s *sharedVM) { s.update(props{"description": s.newName("text")}) }},
	{name: "edit the memory", run: func(s *sharedVM) { s.update(props{"memory": fmt.Sprintf("%dMiB", 32+2*(s.count%32))}) }},
	{name: "stop or start", run: func(s *sharedVM) { s.running = !s.running; s.update(props{"running": s.running}) }},
	{name: "add a disk", when: func(s *sharedVM) bool { return len(s.disks) < maxDisksOfAKind }, run: (*sharedVM).addDisk},
	{name: "remove a disk", when: func(s *sharedVM) bool { return len(s.disks) > 1 }, run: (*sharedVM).removeDisk},
	{name: "edit a disk", run: (*sharedVM).editDisk},
	{name: "add an attachment", when: func(s *sharedVM) bool { return len(s.attached) < maxDisksOfAKind }, run: (*sharedVM).addAttachment},
	{name: "remove an attachment", when: (*sharedVM).hasAttachment, run: (*sharedVM).removeAttachment},
	{name: "edit an attachment", when: (*sharedVM).hasAttachment, run: (*sharedVM).editAttachment},
	{name: "refresh", run: (*sharedVM).refresh},
	{name: "grow a volume", run: (*sharedVM).growVolume},
}

var outsiderSteps = []sharedStep{
	{name: "take an external snapshot", run: (*sharedVM).snapshot},
	{name: "copy a disk", when: (*sharedVM).isRunning, run: func(s *sharedVM) { s.marks.Copy(s.T, pick(s, s.serials())) }},
	{name: "copy a disk of the running VM alone", when: (*sharedVM).isRunning, run: (*sharedVM).copyUnsaved},
	{name: "commit an overlay", when: (*sharedVM).canMerge, run: func(s *sharedVM) { s.merge("blockcommit", "--active", "--pivot") }},
	{name: "pull into an overlay", when: (*sharedVM).canMerge, run: func(s *sharedVM) { s.merge("blockpull") }},
	{name: "attach a disk by hand", when: func(s *sharedVM) bool { return len(s.foreign) < maxDisksOfAKind }, run: (*sharedVM).attachByHand},
	{name: "add metadata", run: (*sharedVM).addMetadata},
	{name: "update the second stack", run: (*sharedVM).updateSecondStack},
	{name: "stop the pool over a refresh and an edit", run: (*sharedVM).stopPool},
	{name: "restart the daemon", run: (*sharedVM).restartDaemon},
	{name: "stop and start the VM by hand", when: func(s *sharedVM) bool { return s.running && !s.unsaved }, run: (*sharedVM).powerCycle},
}

func TestEveryDiskKeepsItsNewestData(t *testing.T) {
	t.Parallel()
	seeds, steps := []uint64{1}, 16
	if os.Getenv("LIBVIRT_FAULTS") == "all" {
		seeds, steps = []uint64{1, 2, 3, 4}, 150
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newSharedVM(t, seed)
			for s.count = 0; s.count < steps; s.count++ {
				kind := [][]sharedStep{outsiderSteps, ourSteps}[s.count%2]
				step := pick(s, slices.DeleteFunc(slices.Clone(kind), func(step sharedStep) bool { return step.when != nil && !step.when(s) }))
				t.Logf("step %d: %s", s.count, step.name)
				s.marks.Write(t)
				step.run(s)
				s.requireIntact()
			}
			s.marks.Write(t)
			s.running = false // The saved definition must have every disk's newest file too.
			s.update(props{"running": false, "description": "the end"})
			s.requireIntact()
			s.RequireNoDiff()
		})
	}
}

func newSharedVM(t *testing.T, seed uint64) *sharedVM {
	t.Helper()
	host := lab.Start(t)
	s := &sharedVM{
		Stack: harness.NewStackOn(t, host), second: harness.NewStackOn(t, host), random: rand.New(rand.NewPCG(seed, 0)), running: true,
	}
	t.Cleanup(func() { s.ForgetAll(); s.second.ForgetAll() }) // The lab goes with all that it holds.
	host.Virsh(t, "pool-define-as", "shared", "dir", "--target", "/var/lib/libvirt/images/shared")
	host.Virsh(t, "pool-start", "shared", "--build")
	host.Virsh(t, "pool-autostart", "shared")
	s.disks = []props{s.newVolume(s.Stack, "root", "raw"), s.newVolume(s.Stack, "data", "qcow2")}
	s.disks[0]["bus"], s.disks[0]["format"] = "virtio", "raw"
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": s.declaredDisks()}))
	s.addAttachment()
	s.marks = &harness.Markers{Lab: host, Domain: s.ID("vm")}
	return s
}

func pick[T any](s *sharedVM, choices []T) T { return choices[s.random.IntN(len(choices))] }

func (s *sharedVM) newName(kind string) string { return fmt.Sprint(kind, s.count) }

func (s *sharedVM) isRunning() bool { return s.running }

func (s *sharedVM) hasAttachment() bool { return len(s.attached) > 0 }

// ownSerials lists the disks that the first stack declares.
func (s *sharedVM) ownSerials() []string {
	serials := slices.Clone(s.attached)
	for _, disk := range s.disks {
		serials = append(serials, fmt.Sprint(disk["serial"]))
	}
	return serials
}

func (s *sharedVM) serials() []string {
	return slices.Concat(s.ownSerials(), s.foreign, strings.Fields(s.visitor))
}

func (s *sharedVM) requireIntact() {
	s.T.Helper()
	_, running := s.marks.Disks(s.T)
	require.Equal(s.T, s.running, running)
	s.marks.Require(s.T, s.serials()...)
	saved := s.Lab.Virsh(s.T, "dumpxml", "--inactive", s.marks.Domain)
	for _, fragment := range s.outsiderXML {
		require.Contains(s.T, saved, fragment)
	}
}

// newVolume declares a volume, and returns the inputs that attach it. Other tools' overlays may outlive it in the program.
func (s *sharedVM) newVolume(stack *harness.Stack, name, format string) props {
	stack.Set(name, "Volume", props{"pool": "shared", "size": "1MiB", "format": format}, harness.RetainOnDelete())
	return props{"volumeId": "${" + name + ".id}", "serial": name, "bus": "scsi"}
}

func (s *sharedVM) anyFormat() string { return pick(s, []string{"raw", "qcow2"}) }

func (s *sharedVM) declaredDisks() (disks list) {
	for _, disk := range s.disks {
		disks = append(disks, disk)
	}
	return disks
}

// update edits the Domain, half of the time after a refresh.
func (s *sharedVM) update(inputs props) {
	s.Patch("vm", inputs)
	if pick(s, []bool{true, false}) {
		s.Up(optup.Refresh())
	} else {
		s.Up()
	}
	s.unsaved = s.unsaved && s.running
}

func (s *sharedVM) addDisk() {
	s.disks = append(s.disks, s.newVolume(s.Stack, s.newName("disk"), s.anyFormat()))
	s.update(props{"disks": s.declaredDisks()})
}

func (s *sharedVM) removeDisk() {
	i := 1 + s.random.IntN(len(s.disks)-1)
	s.Remove(fmt.Sprint(s.disks[i]["serial"]))
	s.disks = slices.Delete(s.disks, i, i+1)
	s.update(props{"disks": s.declaredDisks()})
}

func (s *sharedVM) editDisk() {
	disk := pick(s, s.disks)
	switch s.random.IntN(3) {
	case 0:
		disk["limits"] = props{"iops": 1000 + s.count}
	case 1:
		disk["discard"] = disk["discard"] != true
	default:
		disk["target"] = s.unusedTarget(map[any]string{"virtio": "vd", "scsi": "sd"}[disk["bus"]])
	}
	s.update(props{"disks": s.declaredDisks()})
}

// unusedTarget is one that no disk has, and that no disk gets by default.
func (s *sharedVM) unusedTarget(prefix string) string {
	disks := s.Lab.Virsh(s.T, "domblklist", s.marks.Domain)
	for {
		if target := fmt.Sprintf("%sa%c", prefix, 'a'+s.random.IntN(26)); !strings.Contains(disks, target+" ") {
			return target
		}
	}
}

func (s *sharedVM) addAttachment() {
	name := s.newName("extra")
	s.attached = append(s.attached, name)
	s.Set(name+"-attachment", "VolumeAttachment", s.newVolume(s.Stack, name, s.anyFormat()))
	s.Patch(name+"-attachment", props{"domainId": "${vm.id}"})
	s.Up()
}

func (s *sharedVM) removeAttachment() {
	name := pick(s, s.attached)
	s.attached = slices.DeleteFunc(s.attached, func(other string) bool { return other == name })
	s.Remove(name, name+"-attachment")
	s.Up()
}

func (s *sharedVM) editAttachment() {
	s.Patch(pick(s, s.attached)+"-attachment", props{"target": s.unusedTarget("sd")})
	s.Up()
}

func (s *sharedVM) refresh() {
	refreshed := s.Refresh()
	require.Empty(s.T, refreshed.Changes(), refreshed.Text)
	disks, _ := s.marks.Disks(s.T)
	for _, name := range s.ownSerials() {
		if file := disks[name].Source.File.File; file != s.ID(name) {
			harness.AssertWarns(s.T, refreshed, file+" in the place of "+s.ID(name))
		}
	}
}

// growVolume expects the guest's disk to grow, or a refusal that names the file which has taken the volume's place.
func (s *sharedVM) growVolume() {
	name, mebibytes := pick(s, s.ownSerials()), 2+s.count
	disks, _ := s.marks.Disks(s.T)
	size := s.Declared(name)["size"]
	s.Patch(name, props{"size": fmt.Sprintf("%dMiB", mebibytes)})
	if grown := s.Run(s.UpOperation()); grown.Err != nil {
		require.NotEqual(s.T, s.ID(name), disks[name].Source.File.File, grown.Text)
		require.NoError(s.T, grown.FailedWith(disks[name].Source.File.File))
		s.Patch(name, props{"size": size})
		return
	}
	info := s.Lab.Virsh(s.T, "domblkinfo", s.marks.Domain, disks[name].Target.Dev)
	require.Regexp(s.T, fmt.Sprintf(`Capacity: +%d\n`, mebibytes<<20), info)
}
