package lifecycle

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
)

func TestOnlyOurUUIDsAreMarked(t *testing.T) {
	assert.True(t, IsMarkedUUID(NewMarkedUUID()))
	assert.True(t, IsMarkedUUID("3f1c9a52-7be0-4d18-9a6c-417af7901a11"), "hosts have such UUIDs, so the checksum never changes")
	assert.False(t, IsMarkedUUID(uuid.NewString()))
	assert.False(t, IsMarkedUUID("default"))
}

func TestStackName(t *testing.T) {
	assert.Equal(t, "web/dev", stackName("urn:pulumi:dev::web::libvirt-native:index:Pool::a::b"))
}
