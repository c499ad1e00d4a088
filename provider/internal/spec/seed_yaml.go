package spec

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads YAML as cloud-init does. Its messages give a line, counted as the text was typed, and never content.

func parseMapping(text string, dropped int) (*yaml.Node, error) {
	root, err := parseYAML(text, dropped)
	switch {
	case err != nil:
		return nil, err
	case root == nil || root.Tag == "!!null":
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	case root.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("is not a mapping at line %d; write lines of the form \"key: value\"", dropped+root.Line)
	default:
		return root, nil
	}
}

// parseYAML returns the root of the only document, or nil if there is none.
func parseYAML(text string, dropped int) (*yaml.Node, error) {
	input := &lineReader{text: text}
	documents, err := decodeDocuments(input)
	if err != nil {
		return nil, explainYAML(err, input, dropped)
	}
	if len(documents) == 0 {
		return nil, nil //nolint:nilnil // A file of comments is valid.
	}
	if len(documents) > 1 {
		return nil, fmt.Errorf("is not valid YAML for cloud-init, which reads one document; remove the \"---\" at line %d",
			dropped+documents[1].Line)
	}
	root := documents[0].Content[0]
	eachNode(root, func(node *yaml.Node) {
		if err == nil && strings.HasPrefix(node.Tag, "!") && node.Tag != "!" && !strings.HasPrefix(node.Tag, "!!") {
			err = fmt.Errorf("is not valid YAML for cloud-init; quote the value that starts with \"!\" at line %d", dropped+node.Line)
		}
	})
	return root, err
}

// decodeDocuments returns up to two documents, which is enough to tell that there is more than one.
func decodeDocuments(input io.Reader) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(input); len(documents) < 2; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// repeatedKeys returns a warning about the first key that a mapping repeats. One is enough: pasting two files together
// repeats many.
func repeatedKeys(root *yaml.Node, dropped int) (warnings []string) {
	eachNode(root, func(node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			return
		}
		lines := map[string]int{}
		for i := 0; i < len(node.Content) && warnings == nil; i += 2 {
			key := node.Content[i]
			if first, repeated := lines[key.Value]; repeated && key.Tag != "!!merge" {
				warnings = []string{fmt.Sprintf("repeats at line %d the key of line %d, and cloud-init keeps only the last; "+
					"merge the two", dropped+key.Line, dropped+first)}
			}
			lines[key.Value] = key.Line
		}
	})
	return warnings
}

// eachNode visits a node and all below it. It does not follow aliases, so its work is bounded by the length of the
// text.
func eachNode(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		eachNode(child, visit)
	}
}
