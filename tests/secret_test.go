package tests

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestSecretsAreNeitherRevealedNorOverwritten(t *testing.T) {
	t.Parallel()
	const ours, theirs = "our-password", "their-password"
	s := newStack(t)
	name, foreign, note := lab.UniqueName("client"), uuid.NewString(), uuid.NewString()
	s.Lab.Virsh(t, "secret-define", xmlFile(t, fmt.Sprintf(
		`<secret><uuid>%s</uuid><usage type="ceph"><name>%s</name></usage></secret>`, foreign, name)))
	s.Lab.Virsh(t, "secret-set-value", foreign, "--plain", "--file", xmlFile(t, theirs))
	s.Lab.Virsh(t, "secret-define", xmlFile(t, "<secret><uuid>"+note+"</uuid></secret>"))
	t.Cleanup(func() { s.Lab.Virsh(t, "secret-undefine", note) })

	s.Set("namesake", "Secret", props{"usage": "ceph", "name": name, "value": ours})
	s.Set("twin", "Secret", props{"usage": "tls", "uuid": foreign, "value": ours})
	s.Set("note", "Secret", props{"usage": "tls"}, withImport(note))
	s.Set("private", "Secret", props{"usage": "iscsi", "value": ours})
	s.Set("public", "Secret", props{"usage": "vtpm", "value": ours, "private": false})
	failed := s.UpFails(optup.ContinueOnError()).Text
	for _, message := range []string{"name: a Secret named", "uuid: a Secret with the UUID", "has no usage"} {
		assert.Contains(t, failed, message)
	}
	assert.NotContains(t, failed+s.StateFile(), ours)
	_, err := s.Lab.TryVirsh("secret-get-value", s.ID("private"))
	assert.ErrorContains(t, err, "private")

	s.Remove("namesake", "twin", "note")
	s.Import(existing{"adopted", "Secret", "ceph/" + name})
	assert.Equal(t, props{"usage": "ceph", "name": name, "uuid": foreign, "private": false}, s.Inputs("adopted"))
	s.Patch("adopted", props{"usage": "tls"})
	assert.Contains(t, s.PreviewFails().Text, "its value would be lost")

	s.Patch("adopted", props{"usage": "ceph"})
	s.Lab.Virsh(t, "secret-set-value", s.ID("public"), "--plain", "--file", xmlFile(t, theirs))
	assert.Equal(t, map[string]string{"public": "update"}, s.Refresh().Changes())
	assert.Equal(t, map[string]string{"public": "update"}, s.Up().Changes())
	assert.Equal(t, ours, secretValue(s, *s.Resource("public")))
	assert.Equal(t, theirs, secretValue(s, *s.Resource("adopted")))

	s.Destroy()
	assert.NotContains(t, s.Lab.Virsh(t, "secret-list"), foreign)
}
