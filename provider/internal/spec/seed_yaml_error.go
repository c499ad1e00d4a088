package spec

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"
)

// This file finds the line of a mistake in YAML. The parser itself names the start of the enclosing block, or no line.

// maxSearchedYAML is the length up to which the exact line is searched for, which parses the text up to 18 times more.
// Further on, the line is the one at which the parser stopped, a token or two after the mistake.
const maxSearchedYAML = 256 * KiB

// parserMessage matches the parser's line and its problem, which is a fixed text but for the name of an unknown anchor.
var parserMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)

// lineReader gives the parser one line at a time, so that what it has read shows where it stopped.
type lineReader struct {
	text string
	read int
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.read == len(r.text) {
		return 0, io.EOF
	}
	rest := r.text[r.read:min(r.read+len(p), len(r.text))]
	if end := strings.IndexByte(rest, '\n'); end >= 0 {
		rest = rest[:end+1]
	}
	r.read += copy(p, rest)
	return len(rest), nil
}

// explainYAML turns the error of parsing input into the cause and the line, without any content.
func explainYAML(failure error, input *lineReader, dropped int) error {
	problem, line := "it cannot be parsed", 1
	if match := parserMessage.FindStringSubmatch(failure.Error()); match != nil {
		problem = match[2]
		line, _ = strconv.Atoi(cmp.Or(match[1], "1"))
	}
	read := input.text[:input.read]
	if strings.HasPrefix(problem, "exceeded max depth") {
		return fmt.Errorf("is nested deeper than the limit of %d levels; correct it near line %d", maxSeedDepth, dropped+countLines(read))
	}
	// The parser reads on from an open quote or a bare key, and names the line where that began.
	if problem != "found unexpected end of stream" && problem != "could not find expected ':'" {
		line = countLines(read)
	}
	if len(read) <= maxSearchedYAML {
		line = failingLine(read, failure)
	}
	if strings.HasPrefix(problem, "unknown anchor") {
		problem = `a value starts with "*" but names no anchor`
	}
	return fmt.Errorf("is not valid YAML (%s); correct it near line %d", problem, dropped+line)
}

func countLines(text string) int { return 1 + strings.Count(strings.TrimSuffix(text, "\n"), "\n") }

// failingLine returns the first line at which the text fails with the same error as the whole text.
func failingLine(text string, failure error) int {
	lines := strings.SplitAfter(text, "\n")
	return 1 + sort.Search(countLines(text)-1, func(last int) bool {
		_, err := decodeDocuments(&lineReader{text: strings.Join(lines[:last+1], "")})
		return err != nil && err.Error() == failure.Error()
	})
}
