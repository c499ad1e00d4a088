package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
)

// UUID identifies an object of any kind but a volume or a snapshot.
type UUID = libvirt.UUID

// ParseUUID reads a UUID, and reports false for anything else, such as a name.
func ParseUUID(s string) (UUID, bool) {
	id, err := uuid.Parse(s)
	if err != nil {
		return UUID{}, false
	}
	return UUID(id), true
}

// FormatUUID writes a UUID as libvirt does: lower case, with dashes.
func FormatUUID(id UUID) string {
	return uuid.UUID(id).String()
}

// findObject looks an object up by UUID or by name. Text that looks like a UUID is tried as a name too, because oVirt
// and others give their objects such names.
func findObject[T any](
	ctx context.Context, h *Host, nameOrUUID string,
	byUUID func(*libvirt.Libvirt, UUID) (T, error), byName func(*libvirt.Libvirt, string) (T, error),
) (T, error) {
	return call(ctx, h, func(l *libvirt.Libvirt) (T, error) {
		if id, ok := ParseUUID(nameOrUUID); ok {
			if object, err := byUUID(l, id); !IsNotFound(err) {
				return object, err
			}
		}
		return byName(l, nameOrUUID)
	})
}
