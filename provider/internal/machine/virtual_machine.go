// Package machine holds the VirtualMachine component. It registers other resources with the engine, and never connects.
package machine

import (
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// VirtualMachine is a VM made from a cloud image in one step: a Volume, a CloudInitDisk and a Domain on one network.
//
// It waits for the guest's address, and gives the guest the resource's name as its host name. On a session daemon it uses
// user-mode networking with a forwarded SSH port, and has no address to wait for. A change to `user`,
// `sshKeys` or `userData` restarts the VM, and cloud-init runs again. For anything that it has no input for, use the
// three resources themselves.
type VirtualMachine struct{}

// VirtualMachineOutputs are a VirtualMachine's outputs.
type VirtualMachineOutputs struct {
	// The guest's address. With user-mode networking it is the hypervisor's loopback address.
	IPAddress string `pulumi:"ipAddress"`
	// The port at `ipAddress` that leads to the guest's SSH server.
	SSHPort int `pulumi:"sshPort"`
	// The command that logs in. With a `+ssh` URI it goes through the hypervisor; with another, run it where the guest's
	// address can be reached.
	SSHCommand string `pulumi:"sshCommand"`
	// The ID of the Domain, for a VolumeAttachment or a Snapshot.
	DomainID string `pulumi:"domainId"`
	// The ID of the Volume that is the disk.
	VolumeID string `pulumi:"volumeId"`
}

type machineRequest = infer.ConstructRequest[spec.VirtualMachineArgs]

// machineDomain is the child that has an address.
type machineDomain struct {
	pulumi.CustomResourceState

	IPAddress  pulumi.StringOutput `pulumi:"ipAddress"`
	Interfaces pulumi.AnyOutput    `pulumi:"interfaces"`
}

// Construct registers the Volume, the CloudInitDisk and the Domain.
func (VirtualMachine) Construct(ctx *pulumi.Context, req machineRequest) (pulumi.Map, error) {
	var disk, seed pulumi.CustomResourceState
	var domain machineDomain
	register := func(kind, suffix string, inputs pulumi.Map, child pulumi.Resource, options ...pulumi.ResourceOption) error {
		return ctx.RegisterResource("libvirt-native:index:"+kind, req.Name+suffix, inputs, child, append(options, pulumi.Parent(req.Parent))...)
	}
	diskInputs := passedOn(req, map[string]string{
		"source": "image", "checksum": "checksum", "backingVolumeId": "baseVolumeId", "size": "diskSize",
		"allowReplace": "allowReplace", "pool": "pool", "permissions": "permissions",
	})
	nic := chooseInterface(ctx, req)
	maps.Copy(diskInputs, nic.diskInputs)
	if err := register("Volume", "-disk", diskInputs, &disk); err != nil {
		return nil, err
	}
	if err := register("CloudInitDisk", "-seed", seedInputs(req), &seed); err != nil {
		return nil, err
	}
	// With --replace the engine would otherwise start a second VM on the same disk.
	if err := register("Domain", "", domainInputs(req, nic, disk.ID(), seed.ID()), &domain, pulumi.DeleteBeforeReplace(true)); err != nil {
		return nil, err
	}
	outputs := loginOutputs(ctx.Context(), req, nic, &domain)
	outputs["domainId"], outputs["volumeId"] = domain.ID(), disk.ID()
	return outputs, nil
}

// passedOn takes a child's inputs from the component's. names maps the former to the latter.
func passedOn(req machineRequest, names map[string]string) pulumi.Map {
	inputs := pulumi.Map{}
	for child, own := range names {
		if value, given := req.Given[own]; given {
			inputs[child] = value
		}
	}
	return inputs
}

// seedInputs returns the CloudInitDisk's inputs. The account goes in the vendor data, which leaves the user data free
// to be a script or an archive.
func seedInputs(req machineRequest) pulumi.Map {
	inputs := passedOn(req, map[string]string{"pool": "pool", "userData": "userData", "permissions": "permissions"})
	inputs["hostname"] = pulumi.String(spec.HostnameFrom(req.Name))
	if hasAccount(req) {
		inputs["vendorData"] = fromAccount(req, req.Inputs.AccountConfig)
		inputs["__account"] = loginOf(req)
	}
	return inputs
}

func hasAccount(req machineRequest) bool {
	return req.Inputs.Login() != "" || req.Unknown.Touches("sshKeys")
}

func loginOf(req machineRequest) pulumi.Output {
	return fromAccount(req, func() (string, error) { return string(req.Inputs.Login()), nil })
}

// fromAccount makes a value as unknown, as secret and as dependent as the user and the keys that it is made of.
func fromAccount(req machineRequest, value func() (string, error)) pulumi.Output {
	account := passedOn(req, map[string]string{"user": "user", "sshKeys": "sshKeys"})
	return account.ToMapOutput().ApplyT(func(map[string]any) (string, error) { return value() })
}

func domainInputs(req machineRequest, nic machineInterface, disk, seed pulumi.IDOutput) pulumi.Map {
	inputs := passedOn(req, map[string]string{"vcpus": "vcpus", "memory": "memory", "waitFor": "waitFor"})
	inputs["disks"], inputs["cloudInit"] = pulumi.Array{pulumi.Map{"volumeId": disk}}, seed
	maps.Copy(inputs, nic.domainInputs)
	return inputs
}
