package transport

import (
	"cmp"
	"errors"
	"strings"
)

// The scripts are constant, and what comes from the URI reaches them only as arguments:
// the daemon's URI, the netcat program, then the sockets to choose from.
const (
	helperScript = `exec virt-ssh-helper "$1"`
	tryHelper    = `if command -v virt-ssh-helper >/dev/null 2>&1; then ` + helperScript + `; fi; `
	inSessionDir = `dir=${XDG_RUNTIME_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}}/libvirt/; `
	inSystemDir  = `dir=` + systemSocketDir + `/; `
	asGiven      = `dir=; `
	// Debian's netcat outlives the end of its input without -q0, and others have no such option.
	netcatScript = `nc=$2; shift 2; for socket; do test -S "$dir$socket" && break; done; quit=; ` +
		`"$nc" -q </dev/null 2>&1 | grep "requires an argument" >/dev/null && quit=-q0; exec "$nc" $quit -U "$dir$socket"`
)

// remoteCommand returns the command that joins ssh's session to the daemon's socket.
func remoteCommand(to target) (string, error) {
	socket, netcat, proxy := to.params["socket"], to.params["netcat"], to.params["proxy"]
	script, sockets := inSystemDir+netcatScript, to.socketNames()
	if socket != "" {
		script, sockets = asGiven+netcatScript, []string{socket}
	} else if to.session {
		script = inSessionDir + netcatScript
	}

	// The helper picks a socket by itself, which could be another daemon's than the one that the URI asks for.
	needsNetcat := socket != "" || netcat != "" || cmp.Or(to.params["mode"], "auto") != "auto"
	switch {
	case proxy == "native" && needsNetcat:
		return "", errors.New("proxy=native uses virt-ssh-helper, which takes no socket=, netcat= or mode=; remove one or the other")
	case proxy == "native":
		script = helperScript
	case proxy != "netcat" && !needsNetcat:
		script = tryHelper + script
	}

	command := []string{"sh", "-c"}
	for _, word := range append([]string{script, "sh", to.name, cmp.Or(netcat, "nc")}, sockets...) {
		command = append(command, shellQuote(word))
	}
	return strings.Join(command, " "), nil
}

// Within single quotes, fish still reads a backslash and csh an exclamation mark, so both go outside them.
var shellEscapes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)

func shellQuote(word string) string { return "'" + shellEscapes.Replace(word) + "'" }
