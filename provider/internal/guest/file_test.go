package guest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestDriftOfAFile(t *testing.T) {
	found := foundFile{sha256: "same", mode: "640", uid: "33", gid: "4", user: "www", group: "adm"}
	for _, c := range []struct{ declared, want spec.FileArgs }{
		{},
		{declared: spec.FileArgs{Mode: "0640", Owner: "www"}, want: spec.FileArgs{Mode: "0640", Owner: "www"}},
		{declared: spec.FileArgs{Mode: "0644", Owner: "33:adm"}, want: spec.FileArgs{Mode: "0640", Owner: "33:adm"}},
		{declared: spec.FileArgs{Owner: "www:www"}, want: spec.FileArgs{Owner: "33:4"}},
		{declared: spec.FileArgs{Owner: "root"}, want: spec.FileArgs{Owner: "33:4"}},
	} {
		assert.Equal(t, c.want, found.correct(FileState{FileArgs: c.declared, SHA256: "same"}).FileArgs)
	}
	assert.Equal(t, FileState{SHA256: "same"}, found.correct(FileState{FileArgs: spec.FileArgs{Content: new("x")}, SHA256: "other"}))
}

func TestTheTailOfAnOutput(t *testing.T) {
	for output, want := range map[string]string{
		"":                                   "",
		"a\nb\n":                             "a\nb",
		strings.Repeat("a\n", 40):            "…" + strings.Repeat("\na", 15),
		strings.Repeat("a", 5000) + "\nlast": "…\nlast",
		strings.Repeat("a", 5000):            "…\n" + strings.Repeat("a", 1200),
	} {
		assert.Equal(t, want, tail([]byte(output)))
	}
}
