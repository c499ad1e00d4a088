// Manage libvirt/KVM virtual machines, networks and storage, with the least disruptive change.
package libvirtnative
