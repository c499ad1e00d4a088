package host

import (
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"
)

// ConnectionError means that the daemon could not be reached or did not answer.
// It says nothing about whether an object exists, or whether a call took effect.
type ConnectionError struct {
	URI string
	Err error
}

func (e *ConnectionError) Error() string {
	return fmt.Sprintf("cannot reach libvirt at %s: %v", e.URI, e.Err)
}

func (e *ConnectionError) Unwrap() error { return e.Err }

// IsConnection reports whether err is a failure to talk to the daemon.
func IsConnection(err error) bool {
	_, ok := errors.AsType[*ConnectionError](err)
	return ok
}

// HasCode reports whether the daemon answered with one of these codes.
// Its messages are translated, so codes are the only safe way to tell errors apart.
func HasCode(err error, codes ...libvirt.ErrorNumber) bool {
	answer, ok := errors.AsType[libvirt.Error](err)
	return ok && !IsConnection(err) && slices.Contains(codes, libvirt.ErrorNumber(answer.Code))
}

// IsNotFound reports whether the daemon answered that the object does not exist.
func IsNotFound(err error) bool {
	return HasCode(err,
		libvirt.ErrNoDomain, libvirt.ErrNoNetwork, libvirt.ErrNoStoragePool, libvirt.ErrNoStorageVol,
		libvirt.ErrNoNwfilter, libvirt.ErrNoSecret, libvirt.ErrNoDomainSnapshot, libvirt.ErrNoNodeDevice)
}

// IsRefusal reports whether err is the daemon's own answer.
func IsRefusal(err error) bool {
	_, answered := errors.AsType[libvirt.Error](err)
	return answered && !IsConnection(err)
}
