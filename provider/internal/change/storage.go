package change

import (
	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Stored is what the state knows of a volume besides its inputs.
type Stored struct {
	PoolName string `pulumi:"__poolName"`
	// PoolID also tells hypervisors apart, whose volumes often have the same keys.
	PoolID string `pulumi:"__poolId"`
	// Imported means that the volume's content came from somewhere that the state does not name.
	Imported bool `pulumi:"__imported,optional"`
	// Token is the one in the volume's note. It is empty for a volume that was not given one when it was made.
	Token string `pulumi:"__token,optional"`
	// MovedTo is the volume's key, if a move has made that another than its ID.
	MovedTo string `pulumi:"__movedTo,optional"`
	// Moving is set by a refresh that finds an interrupted move, and makes the next `up` end that.
	Moving bool `pulumi:"__moving,optional"`
}

// InPool reports whether pool is the name or the UUID of the volume's pool.
func (s Stored) InPool(pool string) bool {
	id, err := uuid.Parse(pool)
	return pool == s.PoolName || (err == nil && id.String() == s.PoolID)
}

// Pool plans a pool's changes. A server's usual port is the same as none, because libvirt may fill it in.
func Pool(old, next spec.PoolArgs, unknown field.Paths) Plan {
	return Between(old.WithoutUsualPorts(), next.WithoutUsualPorts(), unknown)
}

// Volume plans a volume's changes.
func Volume(old, next spec.VolumeArgs, stored Stored, unknown field.Paths) Plan {
	next = next.WithOriginOf(old, unknown)
	old.Unpack, next.Unpack = new(old.Unpacks()), new(next.Unpacks())
	plan := Between(old, next, unknown)
	refinePool(plan, stored, next.Pool, unknown.Covers("pool") && !next.PoolUnknownAtCheck)
	// Each host has a base of its own. While the host is unknown it may stay, and then only an unknown base can too.
	if plan.Has("host") && old.BackingVolumeID != "" && (!unknown.Covers("host") || unknown.Covers("backingVolumeId")) {
		plan.Set("backingVolumeId", None, "")
	}
	if old.Format == "" {
		plan.Set("format", None, "") // The import could not tell it, so this declares it.
	}
	if old.Checksum == "" || next.Checksum == "" {
		plan.Set("checksum", None, "")
	} else if old.Checksum == next.Checksum {
		plan.Set("source", None, "")
	}
	if stored.Imported && len(old.Origins()) == 0 {
		plan.Set("source", None, "")
		plan.Set("unpack", None, "")
		plan.Set("cloneOf", None, "")
	}
	if stored.Imported && len(next.Origins()) == 0 {
		// The import found the backing volume; the program need not repeat it.
		plan = plan.Without("backingVolumeId")
	}
	return plan
}

// Seed plans a seed's changes. An import cannot tell the inputs from the volume, so an imported seed is taken to hold
// the first content that it is given, unless the hash in its name (which may be "") shows that it holds something else.
func Seed(old, next spec.CloudInitDiskArgs, stored Stored, hash string, unknown field.Paths) Plan {
	plan := Between(old, next, unknown)
	refinePool(plan, stored, next.Pool, unknown.Covers("pool") && !next.PoolUnknownAtCheck)
	if next.Outdates(old) != "" {
		plan = append(plan, Change{Path: "__machine", Kind: Update, Effect: Replace})
	}
	if stored.Imported && old.SeedContent == (spec.SeedContent{}) && (hash == "" || hash == next.Hash()) {
		for _, input := range plan.Without("name", "host", "pool", "permissions").Inputs() {
			plan.Set(input, None, "")
		}
	}
	return plan
}

// refinePool tells a move from another spelling of the same pool. A volume cannot move out of a pool that the engine deletes
// before it makes the next one.
func refinePool(plan Plan, stored Stored, pool string, deletedFirst bool) {
	switch {
	case deletedFirst:
		plan.Set("pool", Replace, "")
	case stored.InPool(pool):
		plan.Set("pool", None, "")
	}
}
