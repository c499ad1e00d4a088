package infer

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIgnoredValuesAreKeptAsTheyAre(t *testing.T) {
	type server struct {
		Enabled bool   `pulumi:"enabled,optional" default:"true"`
		File    string `pulumi:"file,optional"`
	}
	type args struct {
		Size   int               `pulumi:"size,optional"`
		Tags   map[string]string `pulumi:"tags,optional"`
		Names  []string          `pulumi:"names,optional"`
		Server *server           `pulumi:"server,optional"`
	}
	actual := args{Size: 2, Tags: map[string]string{"a": "2", "c": "2"}, Names: []string{"y"}, Server: &server{File: "boot"}}
	written := func() args { return args{Size: 1, Tags: map[string]string{"a": "1", "b": "1"}, Names: []string{"x"}} }
	for pattern, edit := range map[string]func(*args){
		"*":           func(a *args) { *a = actual },
		"size":        func(a *args) { a.Size = 2 },
		"names":       func(a *args) { a.Names = []string{"y"} },
		"names[0]":    func(*args) {},
		"tags.a":      func(a *args) { a.Tags["a"] = "2" },
		"tags.b":      func(a *args) { delete(a.Tags, "b") },
		`tags["c"]`:   func(a *args) { a.Tags["c"] = "2" },
		"server.file": func(a *args) { a.Server = &server{Enabled: true, File: "boot"} },
	} {
		want, next := written(), written()
		edit(&want)
		assert.Equal(t, want, KeepIgnored(Ignored{pattern}, actual, next), pattern)
		assert.Equal(t, written(), next, "%s edits the caller's inputs", pattern)
	}
}
