package infer

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// ComponentNamesKey is the input in which a component tells a child what its messages should call each of its inputs.
const ComponentNamesKey = "__names"

// componentNames maps the paths of a child's inputs to the component's own.
type componentNames map[string]string

func componentNamesIn(inputs *structpb.Struct) componentNames {
	names := componentNames{}
	for path, own := range inputs.GetFields()[ComponentNamesKey].GetStructValue().GetFields() {
		names[path] = own.GetStringValue()
	}
	return names
}

func copyComponentNames(from, to *structpb.Struct) {
	if names, given := from.GetFields()[ComponentNamesKey]; given {
		to.Fields[ComponentNamesKey] = names
	}
}

// of returns the component's name for a path. The longest match counts.
func (n componentNames) of(path string) string {
	longest := ""
	for outer := range n {
		if field.Within(path, outer) && len(outer) > len(longest) {
			longest = outer
		}
	}
	if longest == "" {
		return path
	}
	return n[longest] + path[len(longest):]
}

// wordOrQuotation matches each quoted text and each word of a message. A word after "its" is prose, as in "its disks", so
// the two match together, and are no input's name.
var wordOrQuotation = regexp.MustCompile("\\bits [a-z]+\\b[^\\w\\[]|\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`|[^\\s(),;]+")

// rename puts the component's names in a message. It leaves quoted text, and a path or a URL that contains a name.
func (n componentNames) rename(message string) string {
	if len(n) == 0 {
		return message
	}
	return wordOrQuotation.ReplaceAllStringFunc(message, func(word string) string {
		path := strings.TrimRight(word, ":.")
		if n[path] == "" && !strings.Contains(path, "[") {
			return word // It may be a file's name, such as source.img.
		}
		return n.of(path) + word[len(path):]
	})
}
