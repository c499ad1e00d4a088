package machine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// This file registers the children that change a running guest through its agent.

func (m *machine) registerGuestParts() error {
	if !m.hasAgent() {
		return nil
	}
	if err := m.registerKeys(); err != nil {
		return err
	}
	root := m.newGuestPart("guest:FileSystem", "-fs", m.root.ID())
	root.inputs["sizeBytes"] = m.root.SizeBytes
	if err := registerRetained(root, &pulumi.CustomResourceState{}); err != nil {
		return err
	}
	return m.registerDataFileSystems()
}

// newGuestPart begins a child whose work is done on some volumes, and must be done again on others.
func (m *machine) newGuestPart(token, suffix string, volumeIDs pulumi.Input) *child {
	part := m.newChild(token, suffix)
	part.inputs["domainId"], part.names["domainId"] = m.domain.ID(), "running"
	part.inputs["__disks"] = volumeIDs
	part.inputs["__stopped"] = m.Given.Derive(!m.Inputs.Running, "running")
	return part
}

// registerRetained registers a child whose deletion leaves the guest alone. It goes with the VM or with agent, and then
// the keys and the mounts must stay. The Domain itself unmounts a disk that leaves.
func registerRetained(part *child, resource pulumi.Resource, options ...pulumi.ResourceOption) error {
	return part.register(resource, append(options, pulumi.RetainOnDelete(true))...)
}

func (m *machine) registerKeys() error {
	if m.Inputs.UserData.ListsUsers() {
		return nil
	}
	keys := m.newGuestPart("guest:AuthorizedKeys", "-keys", m.root.ID())
	keys.inputs["user"], keys.inputs["keys"] = loginOf(m.machineRequest), pulumi.Array{}
	keys.take("keys", "sshKeys")
	keys.ignoreWith("user", "user")
	// With no keys of its own, the VM leaves alone those that the user data gives the account.
	keys.inputs["__onlyRevokes"] = pulumi.Bool(len(m.Inputs.SSHKeys) == 0 && !m.Unknown.Covers("sshKeys"))
	return registerRetained(keys, &pulumi.CustomResourceState{})
}

// registerDataFileSystems has each disk mounted after those that it lies inside.
func (m *machine) registerDataFileSystems() error {
	byMount := map[string]pulumi.Resource{}
	for _, disk := range slices.SortedFunc(slices.Values(m.data), func(a, b dataDisk) int { return cmp.Compare(a.Mount, b.Mount) }) {
		part := m.newGuestPart("guest:FileSystem", "-fs-"+string(disk.Name), pulumi.Sprintf("%s %s", m.root.ID(), disk.id))
		maps.Copy(part.inputs, m.mountOf(disk))
		if disk.volume != nil {
			part.inputs["sizeBytes"] = disk.volume.SizeBytes
		}
		for _, input := range []string{"mount", "filesystem"} {
			part.names[input] = disk.at + "." + input
			part.ignoreWith(disk.at+"."+input, input)
		}
		var outer []pulumi.Resource
		for mount, resource := range byMount {
			if mount != "" && strings.HasPrefix(string(disk.Mount), mount+"/") {
				outer = append(outer, resource)
			}
		}
		byMount[string(disk.Mount)] = &pulumi.CustomResourceState{}
		if err := registerRetained(part, byMount[string(disk.Mount)], pulumi.DependsOn(outer)); err != nil {
			return err
		}
	}
	return nil
}
