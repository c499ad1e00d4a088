package lab

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// longWait is for a boot or a run of the engine. It is generous because emulated guests share a few cores.
	longWait = 5 * time.Minute
	// shortWait is for what takes a running guest or daemon a second or two on an idle machine.
	shortWait = time.Minute

	pollInterval = 200 * time.Millisecond
)

// Eventually repeats try until it returns no error. It fails the test after five minutes, or at once for a Final
// error. Use it for what includes a boot or a run of the engine, and Soon for the rest.
func Eventually[T any](t testing.TB, try func() (T, error)) T {
	t.Helper()
	value, err := retry(longWait, try)
	require.NoError(t, err)
	return value
}

// Soon is Eventually with a limit of one minute, for a guest or a daemon that is already running.
func Soon[T any](t testing.TB, try func() (T, error)) T {
	t.Helper()
	value, err := retry(shortWait, try)
	require.NoError(t, err)
	return value
}

var errFinal = errors.New("waiting cannot help")

// Final marks an error that ends a wait at once.
func Final(err error) error { return fmt.Errorf("%w: %w", errFinal, err) }

// FinalIfOff marks an error as Final if the domain is gone, shut off or crashed. It returns any other as it is.
func (l *Lab) FinalIfOff(domain string, err error) error {
	if err == nil {
		return nil
	}
	state, stateErr := l.TryVirsh("domstate", domain)
	switch {
	case stateErr != nil && strings.Contains(stateErr.Error(), "failed to get domain"):
		return Final(fmt.Errorf("domain %s is gone: %w", domain, err))
	case state == "shut off" || state == "crashed":
		return Final(fmt.Errorf("domain %s is %s: %w", domain, state, err))
	default:
		return err
	}
}

func retry[T any](limit time.Duration, try func() (T, error)) (T, error) {
	deadline := time.Now().Add(limit)
	for {
		value, err := try()
		if err == nil || errors.Is(err, errFinal) {
			return value, err
		}
		if time.Now().After(deadline) {
			return value, fmt.Errorf("still failing after %s: %w", limit, err)
		}
		time.Sleep(pollInterval)
	}
}
