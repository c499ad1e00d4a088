// Package machine holds the VirtualMachine component, which registers other resources with the engine and never connects, and the
// Placement that can choose its host.
package machine

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// VirtualMachine is a VM made from a cloud image in one step: a Volume, a CloudInitDisk and a Domain, with data disks.
//
// It takes a Domain's inputs too, but for `disks` and `cloudInit`. It waits for the guest's address, and gives the guest the
// resource's name as its host name. On a session daemon it uses user-mode networking with a forwarded SSH port, and has no
// address to wait for. A change to `user` or `userData` restarts the VM, and cloud-init runs again. So does one to
// `sshKeys`, unless there is an `agent`.
type VirtualMachine struct{}

// VirtualMachineOutputs are a VirtualMachine's outputs.
type VirtualMachineOutputs struct {
	// The guest's address. With user-mode networking it is the hypervisor's loopback address.
	IPAddress string `pulumi:"ipAddress"`
	// The addresses of all interfaces, without loopback and link-local ones.
	IPAddresses []string `pulumi:"ipAddresses"`
	// The port at `ipAddress` that leads to the guest's SSH server.
	SSHPort int `pulumi:"sshPort"`
	// The command that logs in. With a `+ssh` URI it goes through the hypervisor; with another, run it where the guest's
	// address can be reached.
	SSHCommand string `pulumi:"sshCommand"`
	// The name of the VM's host, or an empty string for that of the provider's `uri`.
	Host string `pulumi:"host"`
	// The ID of the Domain, for a guest:File, a guest:Command or a Snapshot.
	DomainID string `pulumi:"domainId"`
	// The ID of the Volume that is the root disk. It changes with `image`, so it serves as a guest:Command's trigger.
	VolumeID string `pulumi:"volumeId"`
	// The ID of each data disk's Volume, by the disk's name.
	DataVolumeIDs map[string]string `pulumi:"dataVolumeIds"`
}

type machineRequest = infer.ConstructRequest[spec.VirtualMachineArgs]

// machineDomain is the child that has an address.
type machineDomain struct {
	pulumi.CustomResourceState

	IPAddress   pulumi.StringOutput      `pulumi:"ipAddress"`
	IPAddresses pulumi.StringArrayOutput `pulumi:"ipAddresses"`
	Interfaces  pulumi.AnyOutput         `pulumi:"interfaces"`
}

// machine is one VirtualMachine, with the children that have been registered so far.
type machine struct {
	machineRequest
	ctx *pulumi.Context

	nic machineInterface
	// placement is nil unless the VM has one.
	placement *machinePlacement
	root      machineVolume
	data      []dataDisk
	seed      pulumi.CustomResourceState
	domain    machineDomain
}

// Construct registers the volumes, the seed, the Domain, and with an agent what works in the guest.
func (VirtualMachine) Construct(ctx *pulumi.Context, req machineRequest) (pulumi.Map, error) {
	m := &machine{machineRequest: req, ctx: ctx, nic: chooseInterface(ctx, req)}
	for _, register := range []func() error{
		m.registerPlacement, m.registerRootDisk, m.registerDataDisks, m.registerSeed, m.registerDomain, m.registerGuestParts,
	} {
		if err := register(); err != nil {
			return nil, err
		}
	}
	outputs, dataIDs := m.loginOutputs(ctx.Context()), pulumi.Map{}
	for _, disk := range m.data {
		dataIDs[string(disk.Name)] = disk.id
	}
	outputs["domainId"], outputs["volumeId"], outputs["ipAddresses"] = m.domain.ID(), m.root.ID(), m.domain.IPAddresses
	outputs["host"] = m.hostOutput()
	outputs["dataVolumeIds"] = m.Given.Wrap(dataIDs, "dataDisks")
	return outputs, nil
}

// inputsFrom lists the component's inputs that are declared in an embedded struct.
func inputsFrom[T any]() (names []string) {
	for _, f := range field.Of(reflect.TypeFor[spec.VirtualMachineArgs]()) {
		if f.Owner == reflect.TypeFor[T]() && !f.Hidden() {
			names = append(names, f.Property)
		}
	}
	return names
}

// hasAgent reports whether the VM has an agent, or may turn out to.
func (m *machine) hasAgent() bool { return m.Inputs.Agent || m.Unknown.Covers("agent") }

func hasAccount(req machineRequest) bool {
	return req.Inputs.Login() != "" || req.Unknown.Touches("sshKeys") || req.Unknown.Covers("agent")
}

// accountInputs lists the inputs that the account's name and its cloud-config are made of.
func accountInputs(req machineRequest) []string {
	if req.Inputs.Agent {
		return []string{"user"}
	}
	return []string{"user", "sshKeys", "agent"}
}

func loginOf(req machineRequest) pulumi.Input {
	return req.Given.Derive(string(req.Inputs.Login()), accountInputs(req)...)
}

// registerSeed puts the account in the vendor data, which leaves the user data free to be a script or an archive.
func (m *machine) registerSeed() error {
	seed := m.newChild("index:CloudInitDisk", "-seed")
	seed.takeHost()
	seed.inputs["hostname"] = pulumi.String(spec.HostnameFrom(m.Name))
	seed.takeAsNamed(append(inputsFrom[spec.SeedContent](), "pool", "permissions", "userData")...)
	if m.Inputs.Hostname != "" || m.ignores("hostname") {
		seed.takeAsNamed("hostname")
	}
	if hasAccount(m.machineRequest) {
		config, err := m.Inputs.AccountConfig()
		if err != nil {
			return err
		}
		seed.inputs["vendorData"] = m.Given.Derive(config, accountInputs(m.machineRequest)...)
		seed.inputs["__account"] = loginOf(m.machineRequest)
	}
	for _, input := range accountInputs(m.machineRequest) {
		seed.ignoreWith(input, "vendorData", "__account")
	}
	added := pulumi.Map{"mounts": m.mounts(), "severalInterfaces": pulumi.Bool(len(m.Inputs.Interfaces) > 1)}
	if m.hasAgent() {
		added["agent"], added["keys"], added["disk"] = pulumi.Bool(true), m.Given.Input("sshKeys"), m.root.ID()
	}
	seed.inputs["__machine"] = added
	return seed.register(&m.seed)
}

func (m *machine) registerDomain() error {
	domain := m.newChild("index:Domain", "")
	domain.takeAsNamed(append(inputsFrom[spec.DomainArgs](), "waitFor")...)
	domain.takeHost()
	// Without these the Domain is never replaced, and one that was made without the input would show a change.
	if slices.ContainsFunc([]string{"name", "arch", "firmware", "tpm"}, m.Given.Has) {
		domain.takeAsNamed("allowReplace")
	}
	if waitFor, known := m.Given.Object("waitFor"); known && m.hasAgent() {
		waitFor["agent"] = m.Given.Input("agent")
		domain.inputs["waitFor"] = waitFor
	}
	domain.inputs["cloudInit"], domain.names["cloudInit"] = m.seed.ID(), "the seed (which holds userData, user and the like)"
	domain.inputs["__ofMachine"], domain.inputs["__unmounts"] = pulumi.Bool(true), pulumi.Bool(m.hasAgent())
	m.attachDisks(domain)
	m.nic.attach(domain)
	// With --replace the engine would otherwise start a second VM on the same disk.
	return domain.register(&m.domain, pulumi.DeleteBeforeReplace(true))
}
