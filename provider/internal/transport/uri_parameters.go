package transport

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// parameters are those of a URI that are meant for the client. Each has passed its check, and none is empty.
type parameters map[string]string

// ErrSASL refuses a SASL login, which go-libvirt cannot make.
var ErrSASL = errors.New("the provider does not support SASL; connect over ssh, or over tls with a client certificate")

var parameterChecks = map[string]func(value string) error{
	"name":               notAnOption,
	"command":            notAnOption,
	"socket":             notAnOption,
	"netcat":             notAnOption,
	"keyfile":            notAnOption,
	"pkipath":            notAnOption,
	"known_hosts":        notAnOption,
	"mode":               oneOf("auto", "direct", "legacy"),
	"proxy":              oneOf("auto", "native", "netcat"),
	"known_hosts_verify": oneOf("normal", "auto", "ignore"),
	"sshauth":            checkSSHAuth,
	"no_verify":          isNumber,
	"no_tty":             isNumber,
	"no_sanity":          isNumber,
	"auth":               checkAuth,
	"authfile":           refuse(ErrSASL),
	"password":           refuse(errPassword),
	"port":               refuse(errors.New("libvirt has no such parameter; write HOST:PORT")),
	"argv":               refuse(errors.New("it is not supported; put the arguments in a script, and name that in command=")),
	"knownhosts":         refuse(errors.New("libvirt spells it known_hosts")),
	"tls_priority":       refuse(errors.New("it is a GnuTLS setting, and the provider uses Go's TLS 1.2 and 1.3; remove it")),
}

// readParameters splits a query as libvirt does: names ignore case, ; also separates, + is no space, and what the
// client does not know is for the daemon.
func readParameters(query string) (params parameters, forDaemon string, err error) {
	params = parameters{}
	var others []string
	for _, pair := range strings.FieldsFunc(query, func(r rune) bool { return r == '&' || r == ';' }) {
		key, escaped, _ := strings.Cut(pair, "=")
		key = strings.ToLower(key)
		value, err := url.PathUnescape(escaped)
		if err != nil || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, "", errors.New("one of its parameters has a control character or a stray %; write a percent sign as %25")
		}
		check, known := parameterChecks[key]
		if !known {
			others = append(others, pair)
			continue
		}
		if value == "" {
			return nil, "", fmt.Errorf("%s= is empty; give it a value or remove it", key)
		}
		if err := check(value); err != nil {
			return nil, "", fmt.Errorf("%s=: %w", key, err)
		}
		params[key] = value
	}
	if others != nil {
		forDaemon = "?" + strings.Join(others, "&")
	}
	return params, forDaemon, nil
}

// flag reads a switch such as no_verify, which any number but zero turns on.
func (p parameters) flag(key string) bool {
	n, _ := strconv.Atoi(p[key])
	return n != 0
}

func notAnOption(value string) error {
	if strings.HasPrefix(value, "-") {
		return errors.New("it must not start with a dash")
	}
	return nil
}

func isNumber(value string) error {
	if _, err := strconv.Atoi(value); err != nil {
		return errors.New("use 1 or 0")
	}
	return nil
}

func oneOf(allowed ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(allowed, value) {
			last := len(allowed) - 1
			return fmt.Errorf("use %s or %s", strings.Join(allowed[:last], ", "), allowed[last])
		}
		return nil
	}
}

func refuse(reason error) func(string) error {
	return func(string) error { return reason }
}

func checkAuth(value string) error {
	if strings.HasPrefix(strings.ToLower(value), "sasl") {
		return ErrSASL
	}
	return oneOf("none", "polkit")(strings.ToLower(value))
}

func checkSSHAuth(value string) error {
	methods := strings.Split(value, ",")
	for _, method := range methods {
		if err := oneOf("agent", "privkey", "password", "keyboard-interactive")(method); err != nil {
			return err
		}
	}
	if !slices.Contains(methods, "agent") && !slices.Contains(methods, "privkey") {
		return errors.New("the provider cannot answer a prompt; add agent or privkey")
	}
	return nil
}
