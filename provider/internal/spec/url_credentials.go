package spec

import (
	"regexp"
	"strings"
)

// SplitCredentials returns the location without a URL's user, password and query, and those parts.
func (l ImageLocation) SplitCredentials() (rest string, credentials []string) {
	return splitURLCredentials(string(l))
}

// SplitCredentials returns the URL without its user, password and query, and those parts.
func (u DiskURL) SplitCredentials() (rest string, credentials []string) {
	return splitURLCredentials(string(u))
}

// userInURL matches a URL's scheme, and its user and password. It also takes a URL that has lost a slash, its colon or its
// scheme, which then passes for a path and is quoted as one.
var userInURL = regexp.MustCompile(`^(\s*\w+:?/+)?([^/]+)@`)

func splitURLCredentials(location string) (rest string, credentials []string) {
	rest, query, _ := strings.Cut(location, "?")
	if query != "" {
		credentials = append(credentials, query)
	}
	if match := userInURL.FindStringSubmatch(rest); match != nil {
		rest, credentials = match[1]+rest[len(match[0]):], append(credentials, match[2])
	}
	return rest, credentials
}
