package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"2GiB", "1.5 gib", ".5K", "2GB", "7 bytes", "20", "8PiB", "9E", "-1M", "010k"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size := Size(text)
		if _, err := size.Normalize(); err != nil {
			require.Zero(t, size.Bytes())
			return
		}
		require.Positive(t, size.Bytes())
		require.LessOrEqual(t, size.Bytes(), uint64(maxBytes))
		require.Equal(t, size.Bytes(), Size(size.Key()).Bytes())
		require.Equal(t, size.Bytes(), Size(" "+strings.ToUpper(text)).Bytes())
	})
}
