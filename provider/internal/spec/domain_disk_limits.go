package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// DomainDiskLimits throttle a disk. Limit either the total, or reads and writes apart.
type DomainDiskLimits struct {
	// The most that is read and written in a second, such as `100MiB`.
	BytesPerSecond Size `pulumi:"bytesPerSecond,optional"`
	// The most that is read in a second.
	ReadBytesPerSecond Size `pulumi:"readBytesPerSecond,optional"`
	// The most that is written in a second.
	WriteBytesPerSecond Size `pulumi:"writeBytesPerSecond,optional"`
	// The most reads and writes in a second.
	IOPS int `pulumi:"iops,optional" range:"1,1000000000"`
	// The most reads in a second.
	ReadIOPS int `pulumi:"readIops,optional" range:"1,1000000000"`
	// The most writes in a second.
	WriteIOPS int `pulumi:"writeIops,optional" range:"1,1000000000"`
}

// Validate refuses a total limit together with a limit on reads or writes.
func (l DomainDiskLimits) Validate(r field.Report) {
	if l.BytesPerSecond != "" && l.ReadBytesPerSecond.Bytes()+l.WriteBytesPerSecond.Bytes() > 0 {
		r.Failf("bytesPerSecond", "cannot be combined with readBytesPerSecond or writeBytesPerSecond; remove one side")
	}
	if l.IOPS != 0 && l.ReadIOPS+l.WriteIOPS != 0 {
		r.Failf("iops", "cannot be combined with readIops or writeIops; remove one side")
	}
}
