package redact

import (
	"slices"
	"strings"
)

const (
	// shortestWord, shortestNumber and shortestInnerValue are the lengths below which a match is likely to be chance.
	shortestWord       = 3
	shortestNumber     = 4
	shortestInnerValue = 4
	// shortestFragment is the length from which a word counts as shared if it is only a piece of a secret's word, as
	// after a parser has cut a long line.
	shortestFragment = 8

	// enoughEvidence is the score at which a shared run is hidden: an uncommon word, two words that are joined without a
	// space, or four ordinary words in a row.
	enoughEvidence = 3
)

// mask marks the bytes of a message that come from a secret. All the text that it takes and holds is folded.
type mask struct {
	text   string
	words  []span
	hidden []bool
	public map[string]bool
	// shared has every term of the message, and says whether a secret has it too.
	shared map[string]bool
}

func newMask(message string, public []string) *mask {
	m := &mask{text: fold(message), hidden: make([]bool, len(message)), public: termsOf(public...), shared: map[string]bool{}}
	m.words = slices.Collect(words(m.text))
	for term := range terms(m.text) {
		m.shared[term] = false
	}
	return m
}

func (m *mask) hide(s span) {
	for i := s.start; i < s.end; i++ {
		m.hidden[i] = true
	}
}

func (m *mask) isPublic(term string) bool { return ordinary()[term] || m.public[term] }

// hideValue hides a value wherever the message has it other than by chance.
func (m *mask) hideValue(value string) {
	for from := 0; value != ""; {
		offset := strings.Index(m.text[from:], value)
		if offset < 0 {
			return
		}
		found := span{start: from + offset, end: from + offset + len(value)}
		if m.isQuoted(found) || !m.isChance(found) {
			m.hide(found)
		}
		from = found.end
	}
}

func (m *mask) isQuoted(s span) bool {
	if s.start == 0 || s.end == len(m.text) {
		return false
	}
	return slices.Contains([]string{`""`, "''", "``", "><"}, m.text[s.start-1:s.start]+m.text[s.end:s.end+1])
}

// isChance reports whether a match is, or lies in, an ordinary word or an everyday number, or is too short to tell.
func (m *mask) isChance(found span) bool {
	whole := m.widenToWords(found)
	value := found.in(m.text)
	switch {
	case isNumber(whole.in(m.text)):
		return whole != found || m.isEverydayNumber(found)
	case !strings.Contains(value, " ") && ordinary()[whole.in(m.text)] && !strings.ContainsAny(value, "0123456789"):
		return true
	default:
		return len(value) < shortestInnerValue && (whole != found || !isWordByte(value[0]))
	}
}

func (m *mask) widenToWords(s span) span {
	for s.start > 0 && isWordByte(m.text[s.start]) && isWordByte(m.text[s.start-1]) {
		s.start--
	}
	for s.end < len(m.text) && isWordByte(m.text[s.end-1]) && isWordByte(m.text[s.end]) {
		s.end++
	}
	return s
}

// isEverydayNumber reports whether a number is short, or is that of a line.
func (m *mask) isEverydayNumber(number span) bool {
	return number.end-number.start < shortestNumber || strings.HasSuffix(m.text[:number.start], "line ")
}

// noteSharedWords notes which terms of the message a secret has.
func (m *mask) noteSharedWords(secret string) {
	for term := range terms(secret) {
		if shared, inMessage := m.shared[term]; inMessage && !shared {
			m.shared[term] = true
		}
	}
	searched := map[string]bool{}
	for _, s := range m.words {
		if word := s.in(m.text); len(word) >= shortestFragment && !m.shared[word] && !m.isPublic(word) && !searched[word] {
			m.shared[word], searched[word] = strings.Contains(secret, word), true
		}
	}
}

// hideSharedRuns hides each run of words that follow each other in a secret too, if it has enoughEvidence.
func (m *mask) hideSharedRuns() {
	var run span
	evidence := 0
	for i, word := range m.words {
		if pair := m.text[m.words[max(i-1, 0)].start:word.end]; i > 0 && m.shared[pair] {
			evidence += m.evidenceOfPair(pair)
		} else {
			run, evidence = word, 0
		}
		evidence += m.evidenceOfWord(word)
		if evidence >= enoughEvidence {
			m.hide(span{start: run.start, end: word.end})
			run.start = word.end
		}
	}
}

func (m *mask) evidenceOfWord(s span) int {
	word := s.in(m.text)
	if !m.shared[word] || m.isPublic(word) || len(word) < shortestWord || (isNumber(word) && m.isEverydayNumber(s)) {
		return 0
	}
	return enoughEvidence
}

func (m *mask) evidenceOfPair(pair string) int {
	switch {
	case m.isPublic(pair):
		return 0
	case strings.ContainsAny(pair, " \n"):
		return 1
	default:
		return enoughEvidence
	}
}
