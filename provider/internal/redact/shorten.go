package redact

import "strings"

// room is how much of a message is kept.
type room struct{ bytes, lines int }

var (
	screen   = room{bytes: 1900, lines: 24}
	searched = room{bytes: 16 << 10, lines: 1000}
)

const omission = " [...] "

// shorten cuts the middle out of a message that does not fit. Its start names the object, and its end has the cause and
// the fix. It cuts between words, so it leaves no piece of one that would escape a search.
func shorten(message string, r room) string {
	if len(message) <= r.bytes && strings.Count(message, "\n") < r.lines {
		return message
	}
	// The head takes two thirds of the room.
	headBytes, headLines := r.bytes*2/3, r.lines*2/3
	end := min(headBytes, len(message))
	end = len(strings.Join(firstOf(strings.Split(message[:end], "\n"), headLines), "\n"))
	start := max(end, len(message)-(r.bytes-headBytes-len(omission)))
	tail := strings.Split(message[start:], "\n")
	start = len(message) - len(strings.Join(tail[max(len(tail)-(r.lines-headLines), 0):], "\n"))

	for end > 0 && isInsideWord(message, end) {
		end--
	}
	for isInsideWord(message, start) {
		start++
	}
	return message[:end] + omission + message[start:]
}

func firstOf(lines []string, count int) []string { return lines[:min(len(lines), count)] }

func isInsideWord(text string, at int) bool {
	return at > 0 && at < len(text) && isWordByte(text[at-1]) && isWordByte(text[at])
}
