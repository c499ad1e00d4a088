package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// PCIAddress is where a device is on the host's PCI bus.
type PCIAddress string

var pciSyntax = regexp.MustCompile(`^([0-9a-f]{4,5}:)?[0-9a-f]{2}:[01][0-9a-f]\.[0-7]$`)

// Normalize checks the address, and returns it in lower case with its domain.
func (a PCIAddress) Normalize() (string, error) {
	address := strings.ToLower(strings.TrimSpace(string(a)))
	match := pciSyntax.FindStringSubmatch(address)
	if match == nil {
		return "", fmt.Errorf("%q is not a PCI address; write it as `lspci -D` does, such as \"0000:03:00.0\"", a)
	}
	if match[1] == "" {
		address = "0000:" + address
	}
	return string(PCIAddressOf(PCIAddress(address).Parts())), nil
}

// Parts takes a normalized address apart.
func (a PCIAddress) Parts() (domain, bus, slot, function uint) {
	_, _ = fmt.Sscanf(string(a), "%x:%x:%x.%x", &domain, &bus, &slot, &function)
	return domain, bus, slot, function
}

// PCIAddressOf spells a PCI address in its normal form.
func PCIAddressOf(domain, bus, slot, function uint) PCIAddress {
	return PCIAddress(fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, slot, function))
}

// USBID is a USB device's vendor and product.
type USBID string

var usbIDSyntax = regexp.MustCompile(`^[0-9a-f]{4}:[0-9a-f]{4}$`)

// Normalize checks the IDs, and returns them in lower case without 0x.
func (u USBID) Normalize() (string, error) {
	id := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(string(u))), "0x", "")
	if !usbIDSyntax.MatchString(id) {
		return "", fmt.Errorf("%q is not a vendor and a product; write them as `lsusb` does, such as \"046d:c52b\"", u)
	}
	return id, nil
}

// USBAddress is a USB device's bus and its number there.
type USBAddress string

// Parts returns the bus and the device number. An invalid number is zero.
func (u USBAddress) Parts() (bus, device uint) {
	number := func(text string) uint {
		if n, err := strconv.ParseUint(text, 10, 8); err == nil {
			return uint(n)
		}
		return 0
	}
	first, second, _ := strings.Cut(strings.TrimSpace(string(u)), ":")
	return number(first), number(second)
}

// Normalize checks both numbers, and returns them without leading zeros.
func (u USBAddress) Normalize() (string, error) {
	bus, device := u.Parts()
	if bus == 0 || device == 0 {
		return "", fmt.Errorf("%q is not a bus and a device number; for `lsusb`'s \"Bus 001 Device 004\", write \"1:4\"", u)
	}
	return fmt.Sprintf("%d:%d", bus, device), nil
}

// MdevID is the UUID of a mediated device.
type MdevID string

// Normalize checks the UUID, and returns its standard form.
func (m MdevID) Normalize() (string, error) {
	id, err := uuid.Parse(strings.TrimSpace(string(m)))
	if err != nil {
		return "", fmt.Errorf("%q is not a UUID; give one that `mdevctl list` shows on the host", m)
	}
	return id.String(), nil
}
