// Package provider lists what the plugin serves.
package provider

import (
	"fmt"

	"github.com/blang/semver"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/query"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/resources"
)

// Name is the Pulumi package's name.
const Name = "libvirt-native"

// Version is set by the linker.
var Version = "0.1.0"

// New returns the provider, without its generated schema.
func New() (infer.Provider, error) {
	version, err := semver.ParseTolerant(Version)
	if err != nil {
		return infer.Provider{}, fmt.Errorf("parse the build's version %q: %w", Version, err)
	}
	return infer.Provider{
		Name:      Name,
		Version:   version,
		Config:    infer.Config(resources.Config.Open),
		Resources: servedResources(),
		Components: []infer.InferredComponent{
			infer.Component[spec.VirtualMachineArgs, resources.VirtualMachineOutputs]("index:VirtualMachine", resources.VirtualMachine{}),
		},
		Functions: []infer.InferredFunction{
			infer.Function("index:getHost", resources.GetHost{}),
			infer.Function("index:getNamedHost", resources.GetNamedHost{}),
			infer.Function("index:getNodeDevices", resources.GetNodeDevices{}),
			infer.Function("index:getDomain", resources.GetDomain{}),
			infer.Function("index:getNetwork", resources.GetNetwork{}),
			infer.Function("index:getPool", resources.GetPool{}),
			infer.Function("index:getVolume", resources.GetVolume{}),
			infer.Function("index:getDomains", resources.GetDomains{}),
			infer.Function("index:getNetworks", resources.GetNetworks{}),
			infer.Function("index:getPools", resources.GetPools{}),
			infer.Function("index:getVolumes", resources.GetVolumes{}),
		},
	}, nil
}

func servedResources() []infer.InferredResource {
	return []infer.InferredResource{
		infer.Listable(resources.Serve("index:Network", resources.Network{}), query.List(query.Networks)),
		infer.Listable(resources.Serve("index:NetworkFilter", resources.NetworkFilter{}), query.List(query.Filters)),
		infer.Listable(resources.Serve("index:Pool", resources.Pool{}), query.List(query.Pools)),
		infer.Listable(resources.Serve("index:Volume", resources.Volume{}), query.ListVolumes),
		resources.Serve("index:CloudInitDisk", resources.CloudInitDisk{}),
		resources.Serve("index:IgnitionDisk", resources.IgnitionDisk{}),
		infer.Listable(resources.Serve("index:Domain", resources.Domain{}), query.List(query.Domains)),
		resources.Serve("index:Snapshot", resources.Snapshot{}),
		resources.Serve("index:Backup", resources.Backup{}),
		resources.Serve("index:Secret", resources.Secret{}),
		resources.Serve("index:VolumeAttachment", resources.VolumeAttachment{}),
		resources.Serve("index:DhcpReservation", resources.DhcpReservation{}),
		resources.Serve("index:DnsRecord", resources.DNSRecord{}),
		infer.Resource("index:Placement", resources.HostPlacement{}),
		resources.Serve("guest:File", resources.File{}),
		resources.Serve("guest:Command", resources.Command{}),
		resources.Serve("guest:AuthorizedKeys", resources.AuthorizedKeys{}),
		resources.Serve("guest:FileSystem", resources.FileSystem{}),
		resources.Serve("lb:LoadBalancer", resources.LoadBalancer{}),
		resources.Serve("lb:Pool", resources.BalancerPool{}),
		resources.Serve("lb:Listener", resources.Listener{}),
		resources.Serve("lb:Member", resources.Member{}),
		resources.Serve("lb:Monitor", resources.Monitor{}),
	}
}
