package host

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"

// DomainLogDir is where the daemon keeps its logs of domains, or empty if that is unknown. A session daemon's is under
// its user's home on the hypervisor, which no call reveals.
func (h *Host) DomainLogDir() string {
	if !h.endpoint.IsSystem() {
		return ""
	}
	return "/var/log/libvirt/qemu"
}

// NVRAMDir is where the daemon keeps UEFI variables, or empty if that is unknown, as it is for a session daemon.
func (h *Host) NVRAMDir() string {
	if !h.endpoint.IsSystem() {
		return ""
	}
	return "/var/lib/libvirt/qemu/nvram"
}

// ImageDir is the usual directory of the daemon's default pool, or empty if that is unknown, as it is for a session daemon.
func (h *Host) ImageDir() string {
	if !h.endpoint.IsSystem() {
		return ""
	}
	return spec.ImagesDirectory
}
