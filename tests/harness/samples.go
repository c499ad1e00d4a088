package harness

// Sample values for inputs.
const (
	// AbsentPCI and AbsentMdev are devices that no host has. A domain that names them must not be started.
	AbsentPCI  = "00fe:7e:03.1"
	AbsentMdev = "c2177883-f1bb-47f0-914d-32a22e3a8804"

	// OVMFCode and OVMFVars are the files of the distribution's UEFI firmware.
	OVMFCode = "/usr/share/OVMF/OVMF_CODE_4M.fd"
	OVMFVars = "/usr/share/OVMF/OVMF_VARS_4M.fd"

	// EmptyIgnition is the smallest valid Ignition config.
	EmptyIgnition = `{"ignition": {"version": "3.4.0"}}`

	// CephKeyID is the UUID of a secret that no lab has.
	CephKeyID = "0a81f5b2-8403-4b23-88d6-21ccc2f80d6f"
)
