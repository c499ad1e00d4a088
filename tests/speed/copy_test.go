package speed

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// copyRounds is more than repetitions, because the time of a large copy varies more than that of other work.
const copyRounds = 9

// prepareForCopy writes out what is dirty, then fills and frees more memory than a copy needs. A VM may hand free pages
// back to its hypervisor within seconds, and a copy into such pages takes over twice as long as one into pages just freed.
func prepareForCopy(t *testing.T, host *lab.Lab) {
	t.Helper()
	host.Exec(t, "sh", "-ec", `sync; dd if=/dev/zero of="$0" bs=1M count=3072; rm "$0"`, lab.PoolPath())
}

// moveAndBackUp copies a running VM's disk that has no zeros to skip. We and virsh take turns, so that other load meets both.
func (b *bench) moveAndBackUp(t *testing.T) {
	host := lab.Require(t)
	s := twins{Stack: harness.NewStackOn(t, host), idle: harness.NewStackOn(t, host)}
	s.idle.ShareProgramWith(s.Stack)
	s.idle.UsePlugin("bin/idle")
	pools := []string{lab.UniqueName("pool"), lab.UniqueName("pool")}
	for _, pool := range pools {
		s.Set(pool, "Pool", props{"name": pool, "path": lab.PoolPath()})
	}
	s.Set("disk", "Volume", props{"pool": "${" + pools[0] + ".name}", "size": "2GiB"})
	s.Set("vm", "Domain", harness.IdleVM(props{"running": false, "disks": list{harness.Disk("disk")}}))
	s.Up()
	host.Exec(t, "qemu-io", "-c", "write -P 7 0 1G", "-c", "write -P 8 1G 1G", s.ID("disk"))
	s.Patch("vm", props{"running": true})
	s.Up()
	s.idle.Up()
	vm, spare := s.ID("vm"), path.Join(s.Output(pools[1], "path"), "by-virsh")

	var ours, virsh, engine samples
	for round := range copyRounds {
		// virsh moves the disk away and back, so that the stack finds it where it was.
		home := s.Output("disk", "path")
		for _, step := range [][2]string{{home, spare}, {spare, home}} {
			prepareForCopy(t, host)
			virsh.time(func() {
				host.Virsh(t, "blockcopy", vm, "vda", step[1], "--format", "qcow2", "--transient-job", "--wait", "--pivot")
				host.Exec(t, "rm", step[0])
			})
		}
		s.Patch("disk", props{"pool": "${" + pools[(round+1)%2] + ".name}"})
		prepareForCopy(t, host)
		s.timeUp(&ours, &engine, 1)
	}
	t.Logf("seconds for a move: %.2f, and for virsh %.2f", []float64(ours), []float64(virsh))
	b.addRatio("Move a running VM's 2 GiB disk", ours, virsh, engine, 1.15)

	ours, virsh, engine = nil, nil, nil
	for range copyRounds {
		prepareForCopy(t, host)
		virsh.time(func() { backUpByVirsh(t, host, vm, spare) })
		host.Exec(t, "rm", spare)
		s.Set("backup", "Backup", props{"domainId": "${vm.id}", "pool": "${" + pools[0] + ".name}"})
		prepareForCopy(t, host)
		s.timeUp(&ours, &engine, 1)
		s.Remove("backup")
		s.Up()
		s.idle.Up()
	}
	t.Logf("seconds for a backup: %.2f, and for virsh %.2f", []float64(ours), []float64(virsh))
	b.addRatio("Back that VM up", ours, virsh, engine, 1.15)

	p := startPlugin(t, host, host.URI)
	backup := p.mustCreate("backup", "Backup", props{"domainId": vm, "pool": pools[0]})
	require.NoError(t, p.update(backup, props{"domainId": vm, "pool": pools[1]}))
	peak := p.peakMiB()
	require.NoError(t, p.delete(backup))
	b.add(row{
		work: "The plugin's peak memory in a backup and a move", runs: 1, median: fmt.Sprint(peak, " MiB"),
		target: "under 100 MiB", met: peak < 100,
	})
}

func backUpByVirsh(t *testing.T, host *lab.Lab, vm, file string) {
	t.Helper()
	script := virshScript{t: t}
	script.define("backup-begin "+vm, &libvirtxml.DomainBackup{Push: &libvirtxml.DomainBackupPush{Disks: &libvirtxml.DomainBackupPushDisks{
		Disks: []libvirtxml.DomainBackupPushDisk{{
			Name: "vda", Driver: &libvirtxml.DomainBackupDiskDriver{Type: "qcow2"},
			Target: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}},
		}},
	}}})
	script.add("event %s job-completed --timeout %d", vm, int(time.Minute.Seconds()))
	script.run(host)
	require.Regexp(t, "Job type: +Completed", host.Virsh(t, "domjobinfo", "--completed", vm))
}
