package change

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestAPendingPasswordLeavesNoFingerprint(t *testing.T) {
	with := func(password string) spec.DomainArgs {
		return spec.DomainArgs{Graphics: &spec.DomainGraphics{Password: password}, ExtraXML: spec.ExtraXML("<a passwd='" + password + "'/>")}
	}
	old, next := with("one"), with("two")
	plan, _ := Domain(old, next, nil)
	assert.Equal(t, Pending{"graphics": withheld, "extraXml": withheld}, Pending{}.After(plan, old, next, nil))
}
