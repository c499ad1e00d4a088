package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// maxGuests is how many emulated guests two cores can boot at once.
const maxGuests = 4

// UniqueName returns prefix with a random suffix, for a libvirt object that no other test will name.
func UniqueName(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:8])
}

// PoolPath returns an unused path for a directory pool. Only the lab sees it: look at it with Exec.
func PoolPath() string {
	return "/var/lib/libvirt/images/" + UniqueName("pool")
}

// Subnet is an IPv4 /24 and an IPv6 /64 that belong to one test.
type Subnet struct{ index int }

// CIDR returns the IPv4 network, such as 10.100.7.0/24.
func (s Subnet) CIDR() string { return s.Host(0) + "/24" }

// Host returns the nth IPv4 address.
func (s Subnet) Host(n int) string {
	return fmt.Sprintf("10.%d.%d.%d", 100+s.index/256, s.index%256, n)
}

// CIDR6 returns the IPv6 network, such as fd00:1ab:7::/64.
func (s Subnet) CIDR6() string { return fmt.Sprintf("fd00:1ab:%x::/64", s.index) }

// Host6 returns the nth IPv6 address, for n above zero.
func (s Subnet) Host6(n int) string { return fmt.Sprintf("fd00:1ab:%x::%x", s.index, n) }

// Subnet returns a subnet that this lab has not given out before, to this process or to another.
func (l *Lab) Subnet(t testing.TB) Subnet {
	t.Helper()
	for index := 1; ; index++ {
		err := os.Mkdir(filepath.Join(l.Dir, fmt.Sprintf("subnet-%d", index)), 0o700)
		if !errors.Is(err, fs.ErrExist) {
			require.NoError(t, err)
			return Subnet{index: index}
		}
	}
}

// ReserveGuests waits until the test may boot count guests, and holds their places until the test ends.
// Call it once per test. The places are file locks, so the limit covers every package and every lab of a run.
func ReserveGuests(t testing.TB, count int) {
	t.Helper()
	require.LessOrEqual(t, count, maxGuests, "a test may not boot that many guests")
	dir := Require(t).Dir

	// Only one test gathers places at a time, or two could each hold a part of what the other needs.
	turn := flock.New(filepath.Join(dir, "guests.lock"))
	require.NoError(t, turn.Lock())
	defer func() { require.NoError(t, turn.Unlock()) }()

	for attempt := 0; count > 0; attempt++ {
		place := flock.New(filepath.Join(dir, fmt.Sprintf("guest-%d.lock", attempt%maxGuests)))
		taken, err := place.TryLock()
		require.NoError(t, err)
		if taken {
			count--
			t.Cleanup(func() { require.NoError(t, place.Unlock()) })
		} else if attempt >= maxGuests {
			time.Sleep(pollInterval)
		}
	}
}
