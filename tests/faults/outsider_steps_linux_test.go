package faults

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file has what other tools do to a sharedVM.

func (s *sharedVM) snapshot() {
	serials := s.serials()
	s.random.Shuffle(len(serials), func(i, j int) { serials[i], serials[j] = serials[j], serials[i] })
	s.marks.Snapshot(s.T, serials[:1+s.random.IntN(len(serials))]...)
}

// copyUnsaved picks only disks that a stack declares, since the provider saves no others.
func (s *sharedVM) copyUnsaved() {
	s.marks.CopyUnsaved(s.T, pick(s, slices.Concat(s.ownSerials(), strings.Fields(s.visitor))))
	s.unsaved = true
}

// layeredTargets lists the disks that have a backing file.
func (s *sharedVM) layeredTargets() (targets []string) {
	for _, disk := range s.Lab.LiveDomain(s.T, s.marks.Domain).Devices.Disks {
		if disk.BackingStore != nil && disk.BackingStore.Source != nil && disk.BackingStore.Source.File != nil {
			targets = append(targets, disk.Target.Dev)
		}
	}
	return targets
}

func (s *sharedVM) canMerge() bool { return s.running && len(s.layeredTargets()) > 0 }

// merge runs a block job that shortens a disk's chain.
func (s *sharedVM) merge(job string, options ...string) {
	s.Lab.Virsh(s.T, append([]string{job, s.marks.Domain, pick(s, s.layeredTargets()), "--wait"}, options...)...)
}

// scope returns virsh's options for a change that is to last.
func (s *sharedVM) scope() []string {
	if s.running {
		return []string{"--config", "--live"}
	}
	return []string{"--config"}
}

func (s *sharedVM) attachByHand() {
	name := s.newName("foreign")
	s.Lab.Virsh(s.T, "vol-create-as", "shared", name, "1M")
	file := s.Lab.Virsh(s.T, "vol-path", name, "shared")
	attach := []string{"attach-disk", s.marks.Domain, file, s.unusedTarget("vd"), "--serial", name, "--subdriver", "raw", "--io", "threads"}
	s.Lab.Virsh(s.T, append(attach, s.scope()...)...)
	s.foreign, s.outsiderXML = append(s.foreign, name), append(s.outsiderXML, "<serial>"+name+"</serial>", "io='threads'")
}

func (s *sharedVM) addMetadata() {
	name := s.newName("tool")
	set := []string{"metadata", s.marks.Domain, "urn:" + name, "--key", name, "--set", `<job at="x &lt; y">a &amp; b</job>`}
	s.Lab.Virsh(s.T, append(set, s.scope()...)...)
	s.outsiderXML = append(s.outsiderXML, fmt.Sprintf(`<%s:job xmlns:%[1]s="urn:%[1]s" at="x &lt; y">a &amp; b</%[1]s:job>`, name))
}

// updateSecondStack has another stack attach a disk, or take its disk away again.
func (s *sharedVM) updateSecondStack() {
	if s.visitor != "" {
		s.second.Remove(s.visitor, "attachment")
		s.visitor = ""
	} else {
		s.visitor = s.newName("visitor")
		s.second.Set("attachment", "VolumeAttachment", s.newVolume(s.second, s.visitor, s.anyFormat()))
		s.second.Patch("attachment", props{"domainId": s.marks.Domain})
	}
	s.second.Up(optup.Refresh())
}

// stopPool stops the pool for a while. The refresh may fail, but must not forget a disk.
func (s *sharedVM) stopPool() {
	s.Lab.Virsh(s.T, "pool-destroy", "shared")
	s.Run(s.UpOperation(optup.Refresh()))
	s.Patch("vm", props{"description": s.newName("stopped")})
	s.Up()
	s.Lab.Virsh(s.T, "pool-start", "shared")
}

// restartDaemon ends the daemon of the test's own lab as a service manager does, and the lab starts it again.
func (s *sharedVM) restartDaemon() {
	connection, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.Lab.Socket, Net: "unix"})
	require.NoError(s.T, err)
	daemon := peerOf(s.T, connection)
	require.NoError(s.T, connection.Close())
	require.NoError(s.T, syscall.Kill(daemon, syscall.SIGTERM))
	lab.Soon(s.T, func() (string, error) {
		if syscall.Kill(daemon, 0) == nil {
			return "", errors.New("the old daemon is still running")
		}
		// This waits until the new daemon has reconnected to the VM.
		return s.Lab.TryVirsh("domblkinfo", s.marks.Domain, "--all")
	})
}

func (s *sharedVM) powerCycle() {
	s.Lab.Virsh(s.T, "destroy", s.marks.Domain)
	s.Lab.Virsh(s.T, "start", s.marks.Domain)
}
