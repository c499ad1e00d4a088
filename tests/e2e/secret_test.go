package e2e

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestSecretsAreNeitherRevealedNorOverwritten(t *testing.T) {
	t.Parallel()
	const ours, theirs = "our-password", "their-password"
	s := harness.NewStack(t)
	name, foreign, note := lab.UniqueName("client"), uuid.NewString(), uuid.NewString()
	s.Lab.Virsh(t, "secret-define", harness.XMLFile(t, fmt.Sprintf(
		`<secret><uuid>%s</uuid><usage type="ceph"><name>%s</name></usage></secret>`, foreign, name)))
	s.Lab.Virsh(t, "secret-set-value", foreign, "--plain", "--file", harness.XMLFile(t, theirs))
	s.Lab.Virsh(t, "secret-define", harness.XMLFile(t, "<secret><uuid>"+note+"</uuid></secret>"))
	t.Cleanup(func() { s.Lab.Virsh(t, "secret-undefine", note) })

	s.Set("namesake", "Secret", props{"usage": "ceph", "name": name, "value": ours})
	s.Set("twin", "Secret", props{"usage": "tls", "uuid": foreign, "value": ours})
	s.Set("note", "Secret", props{"usage": "tls"}, harness.WithImport(note))
	s.Set("private", "Secret", props{"usage": "iscsi", "value": ours})
	s.Set("public", "Secret", props{"usage": "vtpm", "value": ours, "private": false})
	failed := s.UpFails("has no usage", optup.ContinueOnError()).Text
	for _, message := range []string{"name: a Secret named", "uuid: a Secret with the UUID"} {
		assert.Contains(t, failed, message)
	}
	assert.NotContains(t, failed+s.StateFile(), ours)
	_, err := s.Lab.TryVirsh("secret-get-value", s.ID("private"))
	assert.ErrorContains(t, err, "private")

	s.Remove("namesake", "twin", "note")
	s.Import(harness.Existing{Name: "adopted", Kind: "Secret", ID: "ceph/" + name})
	assert.Equal(t, props{"usage": "ceph", "name": name, "uuid": foreign, "private": false}, s.Inputs("adopted"))
	s.Patch("adopted", props{"usage": "tls"})
	s.PreviewFails("its value would be lost")

	s.Patch("adopted", props{"usage": "ceph"})
	s.Lab.Virsh(t, "secret-set-value", s.ID("public"), "--plain", "--file", harness.XMLFile(t, theirs))
	assert.Equal(t, map[string]string{"public": "update"}, s.Refresh().Changes())
	assert.Equal(t, map[string]string{"public": "update"}, s.Up().Changes())
	assert.Equal(t, ours, harness.SecretValue(s, *s.Resource("public")))
	assert.Equal(t, theirs, harness.SecretValue(s, *s.Resource("adopted")))

	s.Destroy()
	assert.NotContains(t, s.Lab.Virsh(t, "secret-list"), foreign)
}
