package e2e

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

func savedMACs(s *harness.Stack, names ...string) (macs []string) {
	for _, name := range names {
		for _, nic := range s.Lab.SavedDomain(s.T, s.ID(name)).Devices.Interfaces {
			macs = append(macs, nic.MAC.Address)
		}
	}
	return macs
}

func TestMACsSurviveTheirDomainAndDifferBetweenStacks(t *testing.T) {
	t.Parallel()
	s, namesake := harness.NewStack(t), harness.NewStack(t)
	nic := props{"bridge": "br0"}
	s.Set("pool", "Pool", props{})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("vm", "Domain", harness.IdleVM(props{"running": false, "disks": list{harness.Disk("disk")}, "interfaces": list{nic}}))
	s.Set("diskless", "Domain", harness.IdleVM(props{"running": false, "interfaces": list{nic}}))
	namesake.ShareProgramWith(s)
	s.Up()
	s.Patch("vm", props{"interfaces": list{nic, nic, props{"user": props{}}}})
	s.Up()
	namesake.Up()
	macs, onDisk := savedMACs(s, "vm", "diskless"), savedMACs(s, "vm")
	distinct := map[string]bool{}
	for _, mac := range append(savedMACs(namesake, "vm", "diskless"), macs...) {
		distinct[mac] = true
	}
	assert.Len(t, distinct, 8)

	s.Lab.Virsh(t, "undefine "+s.ID("vm")+"; undefine "+s.ID("diskless"))
	s.Refresh()
	assert.Equal(t, map[string]string{"vm": "create", "diskless": "create"}, s.Up().Changes())
	assert.Equal(t, macs, savedMACs(s, "vm", "diskless"))

	s.Up(optup.Replace([]string{s.URN("vm")}))
	assert.Equal(t, onDisk, savedMACs(s, "vm"))
}

func TestASecondInterfaceBootsAlone(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	user, booting := props{"user": props{}}, props{"user": props{}, "boot": true}
	orders := func() (orders []bool) {
		for _, nic := range s.Lab.LiveDomain(t, s.ID("vm")).Devices.Interfaces {
			orders = append(orders, nic.Boot != nil)
		}
		return orders
	}
	s.Set("vm", "Domain", harness.IdleVM(props{"interfaces": list{user, booting}}))
	s.PreviewFails(`has no effect unless bootOrder lists "network"`)
	s.Patch("vm", props{"bootOrder": list{"network"}})
	s.Up()
	assert.Equal(t, []bool{false, true}, orders())

	importer := harness.NewStack(t)
	importer.Import(harness.Existing{Name: "vm", Kind: "Domain", ID: s.ID("vm")})
	assert.Equal(t, true, importer.Value("vm", "interfaces[1].boot"))
	assert.Nil(t, importer.Value("vm", "cpu"), "the CPU of a new emulated VM goes without saying")
	importer.RequireNoDiff()
	importer.ForgetAll()

	s.Patch("vm", props{"interfaces": list{user, user}})
	harness.AssertWarns(t, s.Up(), "restart required:")
	assert.Equal(t, []bool{true, false}, orders())
	assert.Equal(t, "maximum", s.Lab.SavedDomain(t, s.ID("vm")).CPU.Mode, "RHEL 9 does not boot on qemu64")
	assert.Empty(t, s.Refresh().Changes())
}
