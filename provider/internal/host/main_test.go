package host

import (
	"context"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

// dialVariable makes the test binary stand in for a plugin that is connecting to that URI.
const dialVariable = "HOST_TEST_DIAL"

func TestMain(m *testing.M) {
	if uri := os.Getenv(dialVariable); uri != "" {
		if h, err := New(transport.Config{URI: uri}); err == nil {
			_ = h.do(context.Background(), askVersion)
		}
		return
	}
	goleak.VerifyTestMain(m)
}
