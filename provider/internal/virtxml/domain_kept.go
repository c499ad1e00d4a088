package virtxml

import (
	"fmt"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// CheckKept returns an error unless a definition, as libvirt has saved it, stands for the wanted inputs. libvirt
// silently drops or overrides some values. They are compared by meaning, so another spelling is no error.
func CheckKept(saved *libvirtxml.Domain, record Record, want spec.DomainArgs) error {
	if err := extraxml.CheckKept(saved, want.ExtraXML); err != nil {
		return err
	}
	lost, _ := change.Domain(DomainArgs(saved, record, want), want, nil)
	// Only the host knows what an alias of a machine type stands for.
	if lost = lost.Without("machine"); len(lost) == 0 {
		return nil
	}
	if lost.Has("memory", "maxMemory") && orZero(saved.CPU).Numa != nil {
		return fmt.Errorf("memory: libvirt takes the size of domain %q from its NUMA cells, which do not add up to %s; "+
			"change the cells with it, in extraXml or with `virsh edit`", saved.Name, spec.SizeOf(want.MemoryLimitMiB()*spec.MiB))
	}
	const mostPaths = 5
	var paths []string
	for _, c := range lost[:min(len(lost), mostPaths)] {
		paths = append(paths, c.Path)
	}
	return fmt.Errorf("libvirt did not keep %s of domain %q as given; it drops what does not apply, so remove that, or look in "+
		"`virsh dumpxml --inactive` for a setting that overrides it", strings.Join(paths, ", "), saved.Name)
}
