package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// The lab has no IOMMU, USB or mediated devices.
func TestNodeDeviceDetails(t *testing.T) {
	for capability, want := range map[string]spec.NodeDevice{
		`<capability type='pci'><domain>0</domain><bus>26</bus><slot>0</slot><function>1</function>
			<product id='0x2204'>GPU</product><vendor id='0x10de'>Maker</vendor><iommuGroup number='0'>
			<address domain='0x0000' bus='0x1a' slot='0x00' function='0x0'/><address domain='0x0000' bus='0x1a' slot='0x00' function='0x1'/>
			</iommuGroup></capability>`: {
			Capability: "pci", Address: "0000:1a:00.1", Vendor: "Maker", VendorID: "0x10de", Product: "GPU", ProductID: "0x2204",
			IOMMUGroup: new(0), IOMMUGroupMembers: []string{"0000:1a:00.0", "0000:1a:00.1"},
		},
		`<capability type='usb_device'><bus>2</bus><device>14</device><product id='0x0407'/><vendor id='0x1050'/></capability>`: {
			Capability: "usb_device", Address: "2:14", VendorID: "0x1050", ProductID: "0x0407",
		},
		`<capability type='mdev'><type id='grid-1'/><uuid>4b20d080-1b54-4048-85b3-a6a62d165c01</uuid><iommuGroup number='12'/></capability>`: {
			Capability: "mdev", Address: "4b20d080-1b54-4048-85b3-a6a62d165c01", Product: "grid-1", IOMMUGroup: new(12),
		},
		`<capability type='of-the-future'/>`: {Capability: "of-the-future"},
	} {
		device, err := NodeDevice(`<device><name>d</name><driver><name>vfio</name></driver>` + capability + `</device>`)
		require.NoError(t, err)
		want.Name, want.Driver = "d", "vfio"
		assert.Equal(t, want, device)
	}
}
