package redact

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// longestEscaped is the length up to which a secret is also searched for in its URL escapes. A longer one is a document.
	longestEscaped = 64 << 10
	// maxXMLParts bounds the work. The words of later values are still hidden.
	maxXMLParts = 100_000
)

// spellings returns a secret, folded, as Go, URLs and XML would write it and read it.
func spellings(secret string) []string {
	quoted := strconv.Quote(secret)
	all := []string{secret, quoted[1 : len(quoted)-1]}
	if strings.HasPrefix(strings.TrimSpace(secret), "<") || len(secret) <= longestEscaped {
		all = append(all, html.UnescapeString(secret), html.EscapeString(secret))
	}
	if len(secret) <= longestEscaped {
		unescaped := unescapeURL(secret)
		all = append(all, unescaped, url.QueryEscape(unescaped), url.PathEscape(unescaped))
		if parsed, err := url.Parse(secret); err == nil {
			all = append(all, parsed.Host+(&url.URL{Path: parsed.Path}).EscapedPath())
		}
	}
	return foldAll(all)
}

var urlEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// unescapeURL undoes the valid escapes. net/url would give up at the first invalid one.
func unescapeURL(text string) string {
	return urlEscape.ReplaceAllStringFunc(text, func(escape string) string {
		unescaped, _ := url.PathUnescape(escape)
		return unescaped
	})
}

var (
	urlStart = regexp.MustCompile(`^\s*[A-Za-z][\w+.-]*://`)
	// urlPart is a user, a password, a host, a port, a segment of the path, or a key or a value of the query.
	urlPart = regexp.MustCompile(`[^:/?#@&=\[\]]+`)
	// xmlPart is an attribute's value or an element's text.
	xmlPart = regexp.MustCompile(`=\s*"([^"]*)"|=\s*'([^']*)'|>([^<>]+)<`)
)

// parts returns, folded, the values within a secret that is a URL or XML. It does not parse the secret, because messages
// are most often about one that cannot be parsed.
func parts(secret string) []string {
	var found []string
	if scheme := urlStart.FindString(secret); scheme != "" && len(secret) <= longestEscaped {
		for _, part := range urlPart.FindAllString(secret[len(scheme):], -1) {
			found = append(found, part, unescapeURL(part))
		}
	} else if strings.HasPrefix(strings.TrimSpace(secret), "<") {
		for _, match := range xmlPart.FindAllStringSubmatch(secret, maxXMLParts) {
			found = append(found, html.UnescapeString(strings.TrimSpace(strings.Join(match[1:], ""))))
		}
	}
	return foldAll(found)
}

// foldAll folds each text, and drops the repeats.
func foldAll(texts []string) []string {
	folded := make([]string, len(texts))
	for i, text := range texts {
		folded[i] = fold(text)
	}
	slices.Sort(folded)
	return slices.Compact(folded)
}
