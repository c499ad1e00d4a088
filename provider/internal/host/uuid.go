package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
)

// ParseUUID reads a UUID, and reports false for anything else, such as a name.
func ParseUUID(s string) (libvirt.UUID, bool) {
	id, err := uuid.Parse(s)
	if err != nil {
		return libvirt.UUID{}, false
	}
	return libvirt.UUID(id), true
}

// FormatUUID writes a UUID as libvirt does: lower case, with dashes.
func FormatUUID(id libvirt.UUID) string {
	return uuid.UUID(id).String()
}

// findObject falls back to the name, because oVirt and others give their objects names that look like UUIDs.
func findObject[T any](
	ctx context.Context, h *Host, nameOrUUID string,
	byUUID func(*libvirt.Libvirt, libvirt.UUID) (T, error), byName func(*libvirt.Libvirt, string) (T, error),
) (T, error) {
	return Call(ctx, h, func(l *libvirt.Libvirt) (T, error) {
		if id, ok := ParseUUID(nameOrUUID); ok {
			if object, err := byUUID(l, id); !IsNotFound(err) {
				return object, err
			}
		}
		return byName(l, nameOrUUID)
	})
}
