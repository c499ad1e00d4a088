package host

import (
	"context"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// dialVariable makes the test binary stand in for a plugin that is connecting to that URI.
const dialVariable = "HOST_TEST_DIAL"

func TestMain(m *testing.M) {
	if uri := os.Getenv(dialVariable); uri != "" {
		if h, err := New(Config{URI: uri}); err == nil {
			_ = h.Do(context.Background(), askVersion)
		}
		return
	}
	goleak.VerifyTestMain(m)
}
