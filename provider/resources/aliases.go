package resources

import (
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/domain"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/guest"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lb"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/machine"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/query"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/secret"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
)

// Placement is part of every state. It says on which hypervisor the object was last seen, and whose it is.
type Placement = lifecycle.Stamp

// The VirtualMachine component.
type (
	VirtualMachine        = machine.VirtualMachine
	VirtualMachineOutputs = machine.VirtualMachineOutputs
)

// The Placement resource.
type (
	HostPlacement      = machine.Placement
	HostPlacementState = machine.PlacementState
)

// Virtual machines.
type (
	Domain                = domain.Domain
	DomainState           = domain.DomainState
	DomainInterfaceStatus = domain.DomainInterfaceStatus
	Snapshot              = domain.Snapshot
	SnapshotState         = domain.SnapshotState
	VolumeAttachment      = domain.VolumeAttachment
	VolumeAttachmentState = domain.VolumeAttachmentState
)

// What is inside a guest.
type (
	AuthorizedKeys      = guest.AuthorizedKeys
	AuthorizedKeysState = guest.AuthorizedKeysState
	Command             = guest.Command
	CommandState        = guest.CommandState
	File                = guest.File
	FileState           = guest.FileState
	FileSystem          = guest.FileSystem
	FileSystemState     = guest.FileSystemState
)

// Pools and volumes.
type (
	Backup             = storage.Backup
	BackupState        = storage.BackupState
	CloudInitDisk      = storage.CloudInitDisk
	CloudInitDiskState = storage.CloudInitDiskState
	IgnitionDisk       = storage.IgnitionDisk
	IgnitionDiskState  = storage.IgnitionDiskState
	Pool               = storage.Pool
	PoolState          = storage.PoolState
	Volume             = storage.Volume
	VolumeState        = storage.VolumeState
)

// Networks and filters.
type (
	DhcpReservation      = network.DhcpReservation
	DhcpReservationState = network.DhcpReservationState
	DNSRecord            = network.DNSRecord
	DNSRecordState       = network.DNSRecordState
	Network              = network.Network
	NetworkState         = network.NetworkState
	NetworkFilter        = network.NetworkFilter
	NetworkFilterState   = network.NetworkFilterState
)

// Secrets.
type (
	Secret      = secret.Secret
	SecretState = secret.SecretState
)

// The load balancer.
type (
	LoadBalancer      = lb.LoadBalancer
	LoadBalancerState = lb.LoadBalancerState
	Listener          = lb.Listener
	ListenerState     = lb.ListenerState
	Member            = lb.Member
	MemberState       = lb.MemberState
	Monitor           = lb.Monitor
	MonitorState      = lb.MonitorState
	BalancerPool      = lb.BalancerPool
	BalancerPoolState = lb.BalancerPoolState
)

// The functions.
type (
	GetHost          = query.GetHost
	GetNamedHost     = query.GetNamedHost
	HostQuery        = query.HostQuery
	FoundHost        = query.FoundHost
	GetNodeDevices   = query.GetNodeDevices
	FoundNodeDevices = query.FoundNodeDevices
	GetDomain        = query.GetDomain
	GetNetwork       = query.GetNetwork
	GetPool          = query.GetPool
	GetVolume        = query.GetVolume
	GetDomains       = query.GetDomains
	GetNetworks      = query.GetNetworks
	GetPools         = query.GetPools
	GetVolumes       = query.GetVolumes
	ObjectQuery      = query.ObjectQuery
	VolumeQuery      = query.VolumeQuery
	Found            = query.Found
	FoundDomain      = query.FoundDomain
	FoundNetwork     = query.FoundNetwork
	FoundPool        = query.FoundPool
	FoundVolume      = query.FoundVolume
)
