package host

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestASubscriptionEndsWheneverItsConnectionCloses(t *testing.T) {
	h := openHost(t, "test:///default?socket="+lab.Start(t).Socket)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for pause := time.Duration(0); pause < 1500*time.Microsecond; pause += 2 * time.Microsecond {
		c := h.connect()
		<-c.opened
		time.AfterFunc(pause, c.close)
		h.events.subscribe(c)
		<-c.life.Done()
	}
}
