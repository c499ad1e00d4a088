package tests

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// declareSite declares what guests need: "pool", the small guest's image as "base", and "net".
func (s *stack) declareSite() lab.Subnet {
	subnet := s.Lab.Subnet(s.t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "source": s.Lab.GuestImage})
	s.Set("net", "Network", props{"addresses": list{subnet.CIDR()}})
	return subnet
}

// declareGuest declares the small guest on the site, with its disk as NAME-disk. It waits for a lease.
func (s *stack) declareGuest(name string, inputs props, options ...resourceOption) {
	s.Set(name+"-disk", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	guest := props{
		"type": "qemu", "memory": "256MiB",
		"disks":      list{disk(name + "-disk")},
		"interfaces": list{props{"network": "${net.name}", "waitForLease": true}},
	}
	maps.Copy(guest, inputs)
	s.Set(name, "Domain", guest, options...)
}

// withManners adds the inputs that boot the small guest with kernel arguments, such as "deaf noagent".
func (s *stack) withManners(manners string, inputs props) props {
	cmdline := strings.TrimSpace(lab.Read(s.t, filepath.Join(filepath.Dir(s.Lab.Kernel), "cmdline")))
	maps.Copy(inputs, props{"kernel": s.Lab.Kernel, "initrd": s.Lab.Initrd, "cmdline": cmdline + " " + manners})
	return inputs
}

func disk(volume string) props { return props{"volumeId": "${" + volume + ".id}"} }

// page is what the guest serves at its exported address: its boot id.
func (s *stack) page(name string) string {
	s.t.Helper()
	return s.Lab.Get(s.t, "http://"+s.Output(name, "ipAddress")+"/")
}

func (s *stack) power(name string) string {
	s.t.Helper()
	return s.Lab.Virsh(s.t, "domstate", s.ID(name))
}

// starts counts how often libvirt has launched QEMU for a domain.
func (s *stack) starts(name string) int {
	s.t.Helper()
	log, _ := s.Lab.TryExec("cat", "/var/log/libvirt/qemu/"+s.Output(name, "name")+".log")
	return strings.Count(log, ": starting up libvirt version")
}

func (r *result) warningsWith(text string) []string {
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w string) bool { return !strings.Contains(w, text) })
}

func assertWarns(t *testing.T, r *result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assert.NotEmpty(t, r.warningsWith(text), "no warning has %q: %q", text, r.Warnings)
	}
}
