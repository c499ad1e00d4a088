package virtxml

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// RetiredNVRAM is the variables file of a firmware that the domain had earlier. It is used again if the domain returns
// to that firmware.
type RetiredNVRAM struct {
	Build string `xml:"build,attr"`
	Path  string `xml:"path,attr,omitempty"`
	// Implicit says that the definition left the path to libvirt.
	Implicit bool `xml:"implicit,attr,omitempty"`
}

func buildKey(firmware spec.DomainFirmware) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%t %q %q", firmware.SecureBoot, firmware.Loader, firmware.NVRAMTemplate))
	return fmt.Sprintf("%x", sum[:4])
}

// writeFirmware sets the firmware, and returns it with the NVRAM that it chose. It is not a domainSection because it
// needs the record.
func (e *DomainEdit) writeFirmware(old, next spec.DomainArgs) (_ *spec.DomainFirmware, err error) {
	firmware := next.EffectiveFirmware()
	if old.Firmware != nil && old.Firmware.Build() == firmware.Build() {
		nvram := ensure(&e.Def.OS.NVRam)
		nvram.NVRam, nvram.Source = string(firmware.NVRAM), nil
		keepNVRAMOnLibvirt8(e.Def.OS)
		return &firmware, nil
	}
	if orZero(old.Firmware).Type == spec.UEFI {
		e.retireNVRAM(*old.Firmware)
	}
	if firmware.Type == spec.UEFI && firmware.NVRAM == "" {
		if firmware.NVRAM, err = e.nvramFor(firmware); err != nil {
			return nil, err
		}
	}
	setFirmware(e.Def, firmware)
	return &firmware, nil
}

func (e *DomainEdit) retireNVRAM(old spec.DomainFirmware) {
	_, file := FirmwarePaths(e.Def, e.Instance, e.NVRAMDir)
	others := slices.DeleteFunc(slices.Clone(e.Record.RetiredNVRAM), func(r RetiredNVRAM) bool { return r.Path == file })
	e.Record.RetiredNVRAM = slices.Insert(others, 0, RetiredNVRAM{Build: buildKey(old), Path: file, Implicit: old.NVRAM == ""})
}

// nvramFor chooses the NVRAM file of a UEFI build, or returns "" to leave that to libvirt. Each build needs its own:
// libvirt copies the template only to a missing file, so with the old file Secure Boot would have no keys, and
// resetting that file would lose its variables.
func (e *DomainEdit) nvramFor(firmware spec.DomainFirmware) (spec.HostPath, error) {
	retired := e.Record.RetiredNVRAM
	earlier, usedBefore := find(retired, func(r RetiredNVRAM) bool { return r.Build == buildKey(firmware) })
	if len(retired) == 0 || earlier.Implicit {
		return "", nil
	}
	if usedBefore {
		return spec.HostPath(earlier.Path), nil
	}
	dir := e.NVRAMDir
	if own, ok := find(retired, func(r RetiredNVRAM) bool { return inLibvirtsNVRAMDir(r.Path) }); ok {
		dir = path.Dir(own.Path)
	}
	if dir == "" {
		return "", errors.New("firmware.nvram: the new firmware needs an NVRAM file of its own, and this daemon does not " +
			"say where it keeps them; give a path for a new file")
	}
	return spec.HostPath(path.Join(dir, fmt.Sprintf("%s_VARS.%s.fd", e.Def.Name, buildKey(firmware)))), nil
}

func setFirmware(def *libvirtxml.Domain, firmware spec.DomainFirmware) {
	os, arch := def.OS, spec.Token(def.OS.Type.Arch)
	os.Firmware, os.FirmwareInfo, os.Loader, os.NVRam, os.VarStore = "", nil, nil, nil, nil
	if firmware.NVRAM != "" || firmware.NVRAMTemplate != "" {
		os.NVRam = &libvirtxml.DomainNVRam{NVRam: string(firmware.NVRAM), Template: string(firmware.NVRAMTemplate)}
	}
	switch {
	case firmware.Type == spec.UEFI && firmware.Loader == "":
		// Left unsaid, these are the distribution's choice, and Debian's is Secure Boot.
		os.Firmware, os.FirmwareInfo = "efi", &libvirtxml.DomainOSFirmwareInfo{Features: []libvirtxml.DomainOSFirmwareFeature{
			{Name: "enrolled-keys", Enabled: yesOrNo[firmware.SecureBoot]}, {Name: "secure-boot", Enabled: yesOrNo[firmware.SecureBoot]},
		}}
	case firmware.Type == spec.UEFI:
		os.Loader = &libvirtxml.DomainLoader{Path: string(firmware.Loader), Readonly: "yes", Type: "pflash"}
		if firmware.SecureBoot && isX86(arch) {
			os.Loader.Secure = "yes"
			ensure(&ensure(&def.Features).SMM).State = "on"
		}
	case firmware.Loader != "":
		os.Loader = &libvirtxml.DomainLoader{Path: string(firmware.Loader), Type: "rom"}
	}
	keepNVRAMOnLibvirt8(os)
	// UEFI needs ACPI on x86, and ACPI needs UEFI on ARM.
	if firmware.Type == spec.UEFI {
		ensure(&ensure(&def.Features).ACPI)
	} else if arch == spec.AArch64 {
		ensure(&def.Features).ACPI = nil
	}
}

// keepNVRAMOnLibvirt8 adds an empty loader beside an NVRAM path, which libvirt 8.0 ignores without one.
func keepNVRAMOnLibvirt8(os *libvirtxml.DomainOS) {
	if orZero(os.NVRam).NVRam != "" {
		ensure(&os.Loader)
	}
}

// readFirmware sets the firmware input. It leaves out a loader and a template that libvirt picked, which 9.2 and later
// write into the definition.
func readFirmware(def *libvirtxml.Domain, args *spec.DomainArgs) {
	known, loader := orZero(args.Firmware), orZero(def.OS.Loader)
	actual := spec.DomainFirmware{Type: spec.BIOS}
	if def.OS.Firmware == "" || known.Loader != "" {
		actual.Loader = spec.HostPath(loader.Path)
	}
	if isUEFI(def) {
		actual.Type, actual.NVRAM = spec.UEFI, spec.HostPath(nvramOf(def))
		if actual.Loader != "" {
			actual.NVRAMTemplate = spec.HostPath(orZero(def.OS.NVRam).Template)
		}
		actual.SecureBoot = secureBootOf(def, actual.Loader != "", known.SecureBoot)
	}
	args.Firmware = &actual
}

func isUEFI(def *libvirtxml.Domain) bool {
	return def.OS.Firmware == "efi" || orZero(def.OS.Loader).Type == "pflash"
}

func nvramOf(def *libvirtxml.Domain) string {
	nvram := orZero(def.OS.NVRam)
	return cmp.Or(SourceKey(nvram.Source), strings.TrimSpace(nvram.NVRam))
}

// secureBootOf reports whether a UEFI definition has Secure Boot. It returns known where the definition does not say:
// when the host chooses, and with a named loader on ARM or one that libvirt has described by itself. From 9.2 on it marks
// every build that is capable of Secure Boot as secure.
func secureBootOf(def *libvirtxml.Domain, namesLoader, known bool) bool {
	secure := orZero(def.OS.Loader).Secure
	if namesLoader && def.OS.Firmware != "" {
		return known
	}
	if namesLoader {
		return secure == "yes" || (known && !isX86(spec.Token(def.OS.Type.Arch)))
	}
	features := map[string]string{}
	for _, feature := range orZero(def.OS.FirmwareInfo).Features {
		features[feature.Name] = feature.Enabled
	}
	return cmp.Or(features["enrolled-keys"], features["secure-boot"], secure, yesOrNo[known]) == "yes"
}

// FirmwarePaths are the files that a definition resolves to, as far as they are known. Before 9.2, libvirt picks them
// anew at each start and shows them only in the instance, which may be nil.
func FirmwarePaths(def, instance *libvirtxml.Domain, nvramDir string) (loader, nvram string) {
	loader, nvram = orZero(def.OS.Loader).Path, nvramOf(def)
	if !isUEFI(def) || orZero(def.OS.Loader).Stateless == "yes" {
		return loader, nvram
	}
	if nvram == "" && nvramDir != "" {
		nvram = path.Join(nvramDir, def.Name+"_VARS.fd")
	}
	// With another NVRAM, the instance has another firmware.
	if instance != nil && (nvram == "" || nvram == nvramOf(instance)) {
		loader, nvram = cmp.Or(loader, orZero(instance.OS.Loader).Path), nvramOf(instance)
	}
	return loader, nvram
}

func inLibvirtsNVRAMDir(file string) bool { return strings.HasSuffix(path.Dir(file), "/qemu/nvram") }

// NVRAMOutlives reports whether a domain's NVRAM is in a place that its user chose, and so is not libvirt's to delete.
func NVRAMOutlives(def *libvirtxml.Domain) bool { return NVRAMFileOutlives(nvramOf(def)) }

// NVRAMFileOutlives is NVRAMOutlives for a path, which is empty if libvirt chooses it.
func NVRAMFileOutlives(file string) bool { return file != "" && !inLibvirtsNVRAMDir(file) }

// RetiredNVRAMHolders returns a placeholder definition for each retired NVRAM file, because libvirt deletes such a file
// only along with a domain. They share one name and UUID, so the next run replaces any that an interrupted run left.
func RetiredNVRAMHolders(def *libvirtxml.Domain, record Record) []*libvirtxml.Domain {
	var holders []*libvirtxml.Domain
	for _, retired := range record.RetiredNVRAM {
		if !inLibvirtsNVRAMDir(retired.Path) || retired.Path == nvramOf(def) {
			continue
		}
		holder := placeholderFor(def)
		setFirmware(holder, spec.DomainFirmware{Type: spec.UEFI, Loader: "/dev/null", NVRAM: spec.HostPath(retired.Path)})
		holders = append(holders, holder)
	}
	return holders
}

// NVRAMProbe returns a placeholder definition whose only disk is a domain's NVRAM file.
func NVRAMProbe(def *libvirtxml.Domain, file string) *libvirtxml.Domain {
	var disk libvirtxml.DomainDisk
	SetDiskImage(&disk, DiskImage{Source: PathImage(file).Source})
	SetDiskOptions(&disk, spec.DomainDisk{Target: "vda", Bus: spec.BusVirtio, Device: spec.DeviceDisk, ReadOnly: true})
	probe := placeholderFor(def)
	probe.Devices = &libvirtxml.DomainDeviceList{Disks: []libvirtxml.DomainDisk{disk}}
	return probe
}

// PlaceholderUUID is that of the placeholders of the domain with this UUID.
func PlaceholderUUID(domain string) string { return uuid.NewSHA1(uuid.Nil, []byte(domain)).String() }

func placeholderFor(def *libvirtxml.Domain) *libvirtxml.Domain {
	return &libvirtxml.Domain{
		Type: def.Type, Name: def.UUID + "-nvram", UUID: PlaceholderUUID(def.UUID),
		Memory: def.Memory, OS: &libvirtxml.DomainOS{Type: def.OS.Type},
	}
}
