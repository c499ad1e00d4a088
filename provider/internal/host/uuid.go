package host

import (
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
