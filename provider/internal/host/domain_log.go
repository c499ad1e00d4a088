package host

// DomainLogDir is where the daemon keeps its logs of domains, or empty if that is unknown. A session daemon's is under
// its user's home on the hypervisor, which no call reveals.
func (h *Host) DomainLogDir() string {
	if h.endpoint.name != defaultURI {
		return ""
	}
	return "/var/log/libvirt/qemu"
}
