package infer

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/redact"
)

// Engine is where messages for the user go.
type Engine interface {
	Log(ctx context.Context, severity diag.Severity, urn resource.URN, message string) error
	LogStatus(ctx context.Context, severity diag.Severity, urn resource.URN, message string) error
}

// Logger shows messages beside the resource of one request, with its secrets and the config's taken out.
type Logger struct {
	engine          Engine
	urn             resource.URN
	secrets         []string
	public          []string // the inputs that are no secret
	names           componentNames
	hasStatus       atomic.Bool // a status line is up
	hidesRunSecrets atomic.Bool
}

type loggerKey struct{}

// GetLogger returns the request's logger. Outside a request it discards everything.
func GetLogger(ctx context.Context) *Logger {
	if logger, ok := ctx.Value(loggerKey{}).(*Logger); ok {
		return logger
	}
	return &Logger{}
}

// Warningf shows a warning that stays in the output.
func (l *Logger) Warningf(format string, args ...any) {
	if l.engine != nil {
		// A message that the engine cannot take is no reason to abandon an operation halfway.
		_ = l.engine.Log(context.Background(), diag.Warning, l.urn, l.redact(fmt.Sprintf(format, args...)))
	}
}

// InfoStatus replaces the resource's status line.
func (l *Logger) InfoStatus(line string) { l.setStatus(l.redact(line)) }

// Progress is InfoStatus for fixed words and two counts. It spares the search for secrets, which takes seconds if one is
// a large file.
func (l *Logger) Progress(format string, done, total int) {
	l.setStatus(fmt.Sprintf(format, done, total))
}

func (l *Logger) setStatus(line string) {
	if l.engine != nil {
		l.hasStatus.Store(line != "")
		_ = l.engine.LogStatus(context.Background(), diag.Info, l.urn, line)
	}
}

// IsSecret reports whether a value is a secret of the request or of the config.
func (l *Logger) IsSecret(value string) bool { return slices.Contains(l.secrets, value) }

// clearStatus removes the status line, so that a finished resource does not show what it last waited for.
func (l *Logger) clearStatus() {
	if l.hasStatus.Load() {
		l.InfoStatus("")
	}
}

// redact makes a message fit to show. Every error, warning, status line and Check failure passes through it.
func (l *Logger) redact(message string) string {
	secrets := l.secrets
	if l.hidesRunSecrets.Load() {
		secrets = slices.Concat(secrets, runSecrets.list())
	}
	return redact.Filter{Secrets: secrets, Public: append([]string{l.resourceName()}, l.public...)}.Apply(l.names.rename(message))
}

func (l *Logger) resourceName() string {
	if !l.urn.IsValid() {
		return ""
	}
	return l.urn.Name()
}
