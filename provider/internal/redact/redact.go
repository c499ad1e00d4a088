// Package redact makes a message fit to show: it takes out every part of a secret, and cuts the rest to a screen. It is
// pure.
//
// libvirt, parsers and guests quote pieces of their input in ways that the provider cannot foresee, so a message is
// compared with the secrets themselves, in two ways. A value, which is a whole secret or a part of a URL or of XML, is
// searched for as it stands. Besides, every run of words that the message shares with a secret is hidden.
//
// Ordinary words are spared where they stand as prose. Hiding "not" or "volume" because a secret script has them would
// garble the message, and the gaps would give those words away.
package redact

import (
	"slices"
	"strings"
)

const placeholder = "[secret]"

// Filter holds what one request must not show.
type Filter struct {
	Secrets []string
	// Public is text that is no secret, such as the resource's name. It is shown even if a larger secret contains it.
	Public []string
}

// Apply returns the message without any part of a secret, and no longer than a screen.
func (f Filter) Apply(message string) string {
	// The first cut bounds the work. The second comes last, so that it cannot split a secret.
	message = shorten(strings.ToValidUTF8(message, "\uFFFD"), searched)
	if len(f.Secrets) > 0 && message != "" {
		message = strings.ToValidUTF8(f.hide(message), "")
	}
	return shorten(message, screen)
}

func (f Filter) hide(message string) string {
	public := foldAll(f.Public)
	m := newMask(message, public)
	for _, secret := range f.Secrets {
		for _, spelling := range spellings(secret) {
			m.hideValue(spelling)
			m.noteSharedWords(spelling)
		}
		for _, part := range parts(secret) {
			if !slices.Contains(public, part) {
				m.hideValue(part)
			}
		}
	}
	m.hideSharedRuns()
	return replaceHidden(message, m.hidden)
}

// replaceHidden puts one placeholder for each run of hidden bytes, and for the double quotes around it.
func replaceHidden(message string, hidden []bool) string {
	var shown strings.Builder
	for i := range len(message) {
		if !hidden[i] {
			shown.WriteByte(message[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString(placeholder)
		}
	}
	return strings.ReplaceAll(shown.String(), `"`+placeholder+`"`, placeholder)
}
