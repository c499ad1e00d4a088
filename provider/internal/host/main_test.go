package host

import (
	"context"
	"log"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

// dialVariable makes the test binary stand in for a plugin that is connecting to that URI.
const dialVariable = "HOST_TEST_DIAL"

func TestMain(m *testing.M) {
	if uri := os.Getenv(dialVariable); uri != "" {
		h, err := New(transport.Config{URI: uri})
		if err == nil {
			err = h.do(context.Background(), askVersion)
		}
		if err != nil {
			log.Fatal(err)
		}
		return
	}
	goleak.VerifyTestMain(m)
}
