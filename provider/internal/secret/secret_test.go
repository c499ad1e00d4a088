package secret

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestASecretIsReplacedOnlyIfItsValueIsGivenAgain(t *testing.T) {
	old := SecretState{SecretArgs: spec.SecretArgs{Name: "key", Usage: "ceph", Private: true}}
	for name, c := range map[string]struct {
		edit    func(*spec.SecretArgs)
		unknown field.Paths
		refused string
	}{
		"a description":        {edit: func(a *spec.SecretArgs) { a.Description = "new" }},
		"a name":               {edit: func(a *spec.SecretArgs) { a.Name = "other" }, refused: "name"},
		"made public":          {edit: func(a *spec.SecretArgs) { a.Private = false }, refused: "private"},
		"a name and the value": {edit: func(a *spec.SecretArgs) { a.Name, a.Value = "other", "hunter2" }},
		"a name not known yet": {edit: func(a *spec.SecretArgs) { a.Name = field.UnknownString }, unknown: field.Paths{"name"}},
	} {
		next := old.SecretArgs
		c.edit(&next)
		request := infer.CheckRequest[spec.SecretArgs, SecretState]{Inputs: next, Unknown: c.unknown, State: &old}
		checked, err := Secret{}.Check(t.Context(), request)
		require.NoError(t, err)
		var refused []string
		for _, failure := range checked.Failures {
			refused = append(refused, failure.Property)
		}
		assert.Equal(t, c.refused, strings.Join(refused, ", "), name)
	}
}

func TestAnUndoSparesASecretThatSharesOnlyItsUUIDOrItsName(t *testing.T) {
	h, err := host.New(transport.Config{URI: lab.Require(t).URI})
	require.NoError(t, err)
	defer h.Close()
	args := spec.SecretArgs{Name: lab.UniqueName("key"), Usage: "ceph", UUID: spec.SecretUUID(uuid.NewString())}
	secret, err := h.DefineSecret(t.Context(), virtxml.Secret(args))
	require.NoError(t, err)
	survives := func(id, name string) bool {
		require.NoError(t, (&secretWork{UUID: id, Usage: args.Usage, Name: name}).Undo(t.Context(), h))
		_, err := secret.Definition(t.Context())
		require.NoError(t, host.IgnoreNotFound(err))
		return err == nil
	}
	assert.True(t, survives(secret.ID(), "another name"))
	assert.True(t, survives(uuid.NewString(), args.Name))
	assert.False(t, survives(secret.ID(), args.Name))
}
