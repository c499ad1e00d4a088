package host

// NVRAMDir is where the daemon keeps UEFI variables, or empty if that is unknown, as it is for a session daemon.
func (h *Host) NVRAMDir() string {
	if h.endpoint.name != defaultURI {
		return ""
	}
	return "/var/lib/libvirt/qemu/nvram"
}

// NVRAMDir is that of the domain's host.
func (d Domain) NVRAMDir() string { return d.host.NVRAMDir() }
