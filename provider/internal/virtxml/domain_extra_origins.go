package virtxml

import (
	"fmt"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
)

// originsNamespace is that of the metadata which says where the devices of extraXml came from. A domain has it only
// while its fragment has devices.
const originsNamespace = RecordNamespace + "/extra-xml"

func originsOf(def *libvirtxml.Domain) (extraxml.Origins, error) {
	var metadata struct {
		Origins extraxml.Origins `xml:"https://github.com/libvirt-native/pulumi-libvirt-native/domain/extra-xml origins"`
	}
	if err := unmarshalMetadata(def, &metadata); err != nil {
		return extraxml.Origins{}, err
	}
	return metadata.Origins, nil
}

func writeOrigins(def *libvirtxml.Domain, origins extraxml.Origins) error {
	metadata, err := metadataWithout(def, originsNamespace)
	if err != nil {
		return err
	}
	if origins != (extraxml.Origins{}) {
		element := metadata.CreateElement("extra:origins")
		element.CreateAttr("xmlns:extra", originsNamespace)
		element.CreateElement("extra:added").SetText(origins.Added)
		element.CreateElement("extra:found").SetText(origins.Found)
	}
	text, err := metadata.WriteToString()
	if err != nil {
		return fmt.Errorf("write the metadata of domain %q: %w", def.Name, err)
	}
	def.Metadata = nil
	if strings.TrimSpace(text) != "" {
		def.Metadata = &libvirtxml.DomainMetadata{XML: text}
	}
	return nil
}
