package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// checkPermissions fails unless an existing volume has the permissions that its inputs now declare. libvirt cannot change
// them, and a replacement would erase the volume for the sake of a chmod.
func checkPermissions(ctx context.Context, h *host.Host, known storedVolume, declared *spec.VolumePermissions) error {
	want := field.OrDefaults(declared)
	if want == (spec.VolumePermissions{}) {
		return nil
	}
	volume, err := known.find(ctx, h)
	if volume == nil {
		return err
	}
	definition, err := volume.handle.Definition(ctx)
	if err != nil {
		return err
	}
	uses, err := volume.uses(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(uses, usage.Use.Live) {
		want.Owner, want.Group = "", "" // libvirt has lent the file to QEMU's user.
	}
	if commands := permissionCommands(virtxml.VolumePermissionsOf(definition), want); len(commands) > 0 {
		return fmt.Errorf("permissions: libvirt cannot change those of the existing volume %q; on the hypervisor, run %s on %s, "+
			"and update again", volume.Name, strings.Join(commands, " and "), volume.Path)
	}
	return nil
}

// permissionCommands lists what would give a file the wanted permissions.
func permissionCommands(has, want spec.VolumePermissions) (commands []string) {
	add := func(program, has, want string) {
		if want != "" && want != has {
			commands = append(commands, fmt.Sprintf("`%s %s`", program, want))
		}
	}
	add("chown", string(has.Owner), string(want.Owner))
	add("chgrp", string(has.Group), string(want.Group))
	add("chmod", string(has.Mode), string(want.Mode))
	return commands
}
