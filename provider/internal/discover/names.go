package discover

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var word, accent = regexp.MustCompile(`[A-Za-z0-9]+`), regexp.MustCompile(`\p{Mn}`)

// resourceNames returns a name for each object, such as domainWeb01, that is a variable's name in every language and
// is not among those that are taken. With a host's name, it is such as domainEastWeb01.
//
// The kind in front keeps it from being a keyword or beginning with a digit. Names that differ only in case count as one,
// since Python's are made lower case. Those that clash end in a hash of the ID, which does not depend on their order.
func resourceNames(objects []object, hostName string, taken []string) []string {
	names := make([]string, len(objects))
	for i, o := range objects {
		names[i] = o.kind.noun
		for _, part := range word.FindAllString(accent.ReplaceAllString(norm.NFD.String(hostName+" "+o.Name), ""), -1) {
			names[i] += strings.ToUpper(part[:1]) + part[1:]
		}
	}
	for clashes := true; clashes; {
		clashes = false
		counts := map[string]int{}
		for _, name := range slices.Concat(names, taken) {
			counts[strings.ToLower(name)]++
		}
		for i, o := range objects {
			if counts[strings.ToLower(names[i])] > 1 || names[i] == o.kind.noun {
				sum := sha256.Sum256([]byte(names[i] + o.pool + "/" + o.Name + o.ID))
				names[i], clashes = fmt.Sprintf("%s%X", names[i], sum[:3]), true
			}
		}
	}
	return names
}
