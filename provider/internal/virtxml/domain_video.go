package virtxml

import (
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// videoKey is the key of the first graphics card. The inputs describe no others.
const videoKey = "video"

func declaredVideo(args spec.DomainArgs) []string {
	if args.Video == nil {
		return nil
	}
	return []string{videoKey}
}

func removeVideo(devices *libvirtxml.DomainDeviceList, drop func(key string) bool) {
	cards := 0
	devices.Videos = without(devices.Videos, func(libvirtxml.DomainVideo) bool {
		cards++
		if cards == 1 {
			return drop(videoKey)
		}
		return drop("")
	})
}

func defaultVideo() libvirtxml.DomainVideo {
	return libvirtxml.DomainVideo{Model: libvirtxml.DomainVideoModel{Type: "vga"}}
}

// addDefaultVideo gives an x86 domain a VGA card, because some cloud images' boot loaders expect one.
func addDefaultVideo(def *libvirtxml.Domain, _ string) {
	if isX86(spec.Token(def.OS.Type.Arch)) {
		def.Devices.Videos = []libvirtxml.DomainVideo{defaultVideo()}
	}
}

// restoreDefaultVideo puts the default card in the place of a released one.
func restoreDefaultVideo(e *DomainEdit, release deviceRelease) {
	if release.has(videoKey) && isX86(release.next.Arch) {
		e.Def.Devices.Videos = slices.Insert(e.Def.Devices.Videos, 0, defaultVideo())
	}
}

func writeVideo(def *libvirtxml.Domain, args spec.DomainArgs) {
	if args.Video == nil {
		return
	}
	card := findOrAppend(&def.Devices.Videos, func(libvirtxml.DomainVideo) bool { return true })
	if card.Model.Type != string(args.Video.Model) {
		*card = libvirtxml.DomainVideo{Model: libvirtxml.DomainVideoModel{Type: string(args.Video.Model)}}
	}
	if args.Video.Model != "none" {
		card.Model.VRam, card.Model.Heads = uint(args.Video.VRAM.Bytes()/spec.KiB), uint(args.Video.Heads)
	}
}

// defaultVRAM is what libvirt gives each model, in KiB.
var defaultVRAM = map[string]uint{"vga": 16 << 10, "cirrus": 16 << 10, "vmvga": 16 << 10, "bochs": 16 << 10, "qxl": 64 << 10}

func readVideo(def *libvirtxml.Domain, args *spec.DomainArgs) {
	known := orZero(args.Video)
	args.Video = nil
	if len(def.Devices.Videos) == 0 {
		return
	}
	model := def.Devices.Videos[0].Model
	args.Video = &spec.DomainVideo{Model: spec.Token(model.Type), Heads: int(max(model.Heads, 1))}
	if model.VRam != 0 && (known.VRAM != "" || model.VRam != defaultVRAM[model.Type]) {
		args.Video.VRAM = spelledAs(known.VRAM, spec.SizeOf(uint64(model.VRam)*spec.KiB))
	}
}

// importVideo is readVideo, except that it leaves out the card that this provider or libvirt adds by default.
func importVideo(def *libvirtxml.Domain, args *spec.DomainArgs) {
	readVideo(def, args)
	if video := orZero(args.Video); (video.Model == "vga" || video.Model == "cirrus") && video.VRAM == "" && video.Heads == 1 {
		args.Video = nil
	}
}
