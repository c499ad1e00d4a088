package usage

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

func TestMentioningFindsANameHoweverItIsEscaped(t *testing.T) {
	spellings := map[string]string{
		"web.qcow2": "web.qcow2", "a&b's.img": "a&amp;b&apos;s.img", "café.img": "caf&#xE9;.img", "日本": "&#x65E5;&#x672C;",
	}
	texts := []definitionText{newDefinitionText(host.Domain{}, host.ViewSaved, "")}
	for _, spelling := range spellings {
		texts = append(texts, newDefinitionText(host.Domain{}, host.ViewSaved, fmt.Sprintf(`<domain><os><type>hvm</type></os><devices>
			<disk type='file'><source file='/p/%s'/><target dev='vda'/></disk></devices></domain>`, spelling)))
	}
	survey := newSurvey(texts)
	for name := range spellings {
		index := survey.Mentioning(name)
		assert.Len(t, index.Of(FileKey("/p/"+name)), 1, name)
		assert.Len(t, index.Unread, 1, "a definition that was not shown may mention anything")
	}
	assert.Len(t, survey.Mentioning("web.qcow2").Definitions, 1)
}
