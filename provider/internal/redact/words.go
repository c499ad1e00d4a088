package redact

import (
	"iter"
	"strings"
	"sync"
	"unicode/utf8"

	_ "embed"
)

// ordinaryText has the words of the provider's messages, the common ones of libvirt's and the parsers', and the examples
// that messages give. A word that it lacks is only hidden more often than it need be.
//
//go:embed ordinary.txt
var ordinaryText string

var ordinary = sync.OnceValue(func() map[string]bool { return termsOf(fold(ordinaryText)) })

// span is a range of bytes in a text.
type span struct{ start, end int }

func (s span) in(text string) string { return text[s.start:s.end] }

// plainQuotes replaces the quotation marks of translated messages with as many bytes of plain ones.
var plainQuotes = strings.NewReplacer(
	"“", `"""`, "”", `"""`, "„", `"""`, "‘", `"""`, "’", `"""`, "«", `""`, "»", `""`, "\u00a0", `""`,
)

// fold makes quotation marks plain, and puts ASCII letters in lower case. Unlike strings.ToLower, it moves no byte.
func fold(text string) string {
	folded := []byte(plainQuotes.Replace(text))
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c - 'A' + 'a'
		}
	}
	return string(folded)
}

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c >= utf8.RuneSelf
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }

// words yields each run of letters and digits.
func words(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for i := 0; i < len(text); i++ {
			start := i
			for i < len(text) && isWordByte(text[i]) {
				i++
			}
			if i > start && !yield(span{start: start, end: i}) {
				return
			}
		}
	}
}

// terms yields each word, and each pair of neighbours with what stands between them.
func terms(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		previous := -1
		for word := range words(text) {
			if !yield(word.in(text)) || (previous >= 0 && !yield(text[previous:word.end])) {
				return
			}
			previous = word.start
		}
	}
}

func termsOf(texts ...string) map[string]bool {
	set := map[string]bool{}
	for _, text := range texts {
		for term := range terms(text) {
			set[term] = true
		}
	}
	return set
}
