package infer

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMessagesGetTheComponentsNames(t *testing.T) {
	names := componentNames{"source": "image", "size": "diskSize", "disks[1]": "dataDisks[0]", "disks[1].serial": "dataDisks[0].name"}
	for message, want := range map[string]string{
		"size: it is below source; raise size.":       "diskSize: it is below image; raise diskSize.",
		"change disks[1], disks[1].bus (disks[10])":   "change dataDisks[0], dataDisks[0].bus (disks[10])",
		"its size, and its disks[1]; fits size":       "its size, and its dataDisks[0]; fits diskSize",
		"disks[1].serial: bad":                        "dataDisks[0].name: bad",
		"open source.img, /a/size or sizeBytes":       "open source.img, /a/size or sizeBytes",
		"volume \"a \\\" size b\", `du size x`, size": "volume \"a \\\" size b\", `du size x`, diskSize",
	} {
		assert.Equal(t, want, names.rename(message))
	}
}
