package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRetryEndsOnSuccessAFinalErrorOrItsLimit(t *testing.T) {
	t.Parallel()
	notYet := errors.New("not yet")
	triesUntil := func(limit time.Duration, third error) (tries int, err error) {
		return retry(limit, func() (int, error) {
			tries++
			if tries == 3 {
				return tries, third
			}
			return tries, notYet
		})
	}

	tries, err := triesUntil(shortWait, nil)
	assert.NoError(t, err)
	assert.Equal(t, 3, tries)

	tries, err = triesUntil(shortWait, Final(os.ErrNotExist))
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.Equal(t, 3, tries)

	tries, err = triesUntil(-time.Second, nil)
	assert.ErrorIs(t, err, notYet)
	assert.Equal(t, 1, tries)
}

func TestErrorsAreFinalOnlyWhileTheDomainIsOffOrGone(t *testing.T) {
	t.Parallel()
	l, name := Require(t), UniqueName("waited")
	file := filepath.Join(t.TempDir(), "domain.xml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil,
		`<domain type="qemu"><name>%s</name><memory unit="MiB">16</memory><os><type>hvm</type></os></domain>`, name), 0o600))
	judge := func() error { return l.FinalIfOff(name, os.ErrNotExist) }

	l.Virsh(t, "define", file)
	assert.ErrorIs(t, judge(), errFinal)
	assert.NoError(t, l.FinalIfOff(name, nil))
	l.Virsh(t, "start", "--paused", name)
	assert.Equal(t, os.ErrNotExist, judge())
	l.Virsh(t, "destroy", name)
	l.Virsh(t, "undefine", name)
	assert.ErrorIs(t, judge(), errFinal)
}
