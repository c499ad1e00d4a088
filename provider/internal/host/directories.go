package host

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// DomainLogDir is where the daemon keeps its logs of domains, or empty if that is unknown, as it is for a session daemon.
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

// TPMDir is where the daemon keeps the state of a domain's TPM, or empty if that is unknown, as it is for a session daemon.
func (h *Host) TPMDir(domainID string) string {
	if !h.endpoint.IsSystem() {
		return ""
	}
	return path.Join("/var/lib/libvirt/swtpm", domainID)
}

// HasImageDir reports whether the daemon is of a kind whose default pool has a usual directory.
func (h *Host) HasImageDir() bool { return h.endpoint.IsSystem() || h.IsSession() }

// ImageDir is the usual directory of the daemon's default pool.
func (h *Host) ImageDir(ctx context.Context) (string, error) {
	if !h.IsSession() {
		return spec.ImagesDirectory, nil
	}
	home, err := h.home(ctx)
	return path.Join(home, ".local/share/libvirt/images"), objectError("find", "the home directory of the session daemon", err)
}

// emptyDomain is the smallest definition that QEMU can run.
const emptyDomain = `<domain type='qemu'><name>pulumi-libvirt-native-probe</name><memory unit='MiB'>16</memory>
<os><type>hvm</type></os></domain>`

// MakeDomainLogDir has libvirt make its directory for the logs of domains. It does so at a host's first start of a domain,
// but only after it has tried to open that domain's console log. So this starts an empty one, paused, for a moment.
func (h *Host) MakeDomainLogDir(ctx context.Context) error {
	unlock, err := Local[logProbeMutex](h).Lock(ctx, "the log directory")
	if err != nil {
		return err
	}
	defer unlock()
	return objectError("make", "the directory for the logs of domains", h.doSlow(ctx, func(l *libvirt.Libvirt) error {
		probe, err := l.DomainCreateXML(emptyDomain, libvirt.DomainStartPaused|libvirt.DomainStartAutodestroy)
		if err != nil {
			return err
		}
		return l.DomainDestroy(probe)
	}))
}

// logProbeMutex lets one emptyDomain run at a time, since they share a name.
type logProbeMutex struct{ concurrent.Mutex }

var homeVariable = regexp.MustCompile(`(?:^|\s)HOME=(?:'(/[^']*)'|(/\S*))\s`)

// home returns the home directory of a session daemon's user. No call asks for that, but libvirt passes it on to QEMU, and
// shows the command that a definition would run.
func (h *Host) home(ctx context.Context) (string, error) {
	command, err := callSlow(ctx, h, func(l *libvirt.Libvirt) (string, error) {
		return l.ConnectDomainXMLToNative("qemu-argv", emptyDomain, 0)
	})
	if err != nil {
		return "", err
	}
	match := homeVariable.FindStringSubmatch(command)
	if match == nil {
		return "", errors.New("libvirt does not show it; declare a Pool with a path")
	}
	return cmp.Or(match[1], match[2]), nil
}
