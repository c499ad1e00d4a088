package spec

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads YAML as cloud-init does. Its messages give a line, counted as the text was typed, and never content.

// fixedProblem matches the parser's messages that have no part of the input in them.
var fixedProblem = regexp.MustCompile(`^yaml: line \d+: (.+)$`)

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
	documents, err := decodeDocuments(text)
	if err != nil {
		problem := ""
		if match := fixedProblem.FindStringSubmatch(err.Error()); match != nil {
			problem = " (" + match[1] + ")"
		}
		return nil, fmt.Errorf("is not valid YAML%s; correct it near line %d", problem, dropped+failingLine(text, err))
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

func decodeDocuments(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// failingLine is the line with which the text begins to fail as the whole does. The parser itself names the start of
// the enclosing block, or no line at all.
func failingLine(text string, failure error) int {
	lines := strings.SplitAfter(text, "\n")
	return 1 + sort.Search(len(lines)-1, func(last int) bool {
		_, err := decodeDocuments(strings.Join(lines[:last+1], ""))
		return err != nil && err.Error() == failure.Error()
	})
}

// repeatedKeys warns once, because pasting two files together repeats many.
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

// eachNode does not follow aliases, so its work is bounded by the length of the text.
func eachNode(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		eachNode(child, visit)
	}
}
