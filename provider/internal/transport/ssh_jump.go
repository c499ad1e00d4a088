package transport

import (
	"cmp"
	"regexp"
	"strings"
)

// SSHJump returns the option with which a user's own ssh goes through the daemon's host, quoted for a shell. It is empty
// unless the URI uses ssh.
func (e Endpoint) SSHJump() string {
	t, overSSH := e.transport.(sshTransport)
	if !overSSH {
		return ""
	}
	host, user := cmp.Or(t.to.host, "localhost"), ""
	if t.to.user != "" {
		user = t.to.user + "@"
	}
	// -J has no way to name a key for the jump host.
	if key := t.to.params["keyfile"]; key != "" {
		proxy := []string{"ssh", "-i", quoteIfNeeded(key)}
		if t.to.port != "" {
			proxy = append(proxy, "-p", t.to.port)
		}
		command := strings.Join(append(proxy, quoteIfNeeded(user+host)), " ")
		return "-o " + shellQuote("ProxyCommand="+strings.ReplaceAll(command, "%", "%%")+" -W %h:%p")
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if t.to.port != "" {
		host += ":" + t.to.port
	}
	return "-J " + quoteIfNeeded(user+host)
}

var plainWord = regexp.MustCompile(`^[\w@:./+-]+$`)

func quoteIfNeeded(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return shellQuote(word)
}
