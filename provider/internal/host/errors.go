package host

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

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

// The codes that packages above this one tell apart.
const (
	CodeDeviceMissing    = libvirt.ErrDeviceMissing
	CodeInternalError    = libvirt.ErrInternalError
	CodeNoSupport        = libvirt.ErrNoSupport
	CodeOperationFailed  = libvirt.ErrOperationFailed
	CodeOperationInvalid = libvirt.ErrOperationInvalid
	CodeOperationTimeout = libvirt.ErrOperationTimeout
	CodeSystemError      = libvirt.ErrSystemError
)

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

// IsNoDomain is IsNotFound for work that also looks up other objects, whose absence does not mean that the domain is gone.
func IsNoDomain(err error) bool { return HasCode(err, libvirt.ErrNoDomain) }

// IgnoreNotFound returns nil for an error that says that the object does not exist, and any other error as it is.
func IgnoreNotFound(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

// IsRefusal reports whether err is the daemon's own answer.
func IsRefusal(err error) bool {
	_, answered := errors.AsType[libvirt.Error](err)
	return answered && !IsConnection(err)
}

// objectError wraps err, which may be nil, with its action and object. It leaves a connection error as it is, because
// that reads the same whichever call met it.
func objectError(action, object string, err error) error {
	if err == nil || IsConnection(err) {
		return err
	}
	return fmt.Errorf("%s %s: %w", action, object, err)
}

func domainError(action, name string, err error) error {
	return objectError(action, "domain "+strconv.Quote(name), err)
}

func networkError(action, name string, err error) error {
	return objectError(action, "network "+strconv.Quote(name), err)
}

func filterError(action, name string, err error) error {
	return objectError(action, "network filter "+strconv.Quote(name), err)
}

func poolError(action, name string, err error) error {
	return objectError(action, "pool "+strconv.Quote(name), err)
}

func volumeError(action, name string, err error) error {
	return objectError(action, "volume "+strconv.Quote(name), err)
}

func secretError(action, id string, err error) error { return objectError(action, "secret "+id, err) }
