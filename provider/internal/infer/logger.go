package infer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// Engine is where messages for the user go.
type Engine interface {
	Log(ctx context.Context, severity diag.Severity, urn resource.URN, message string) error
	LogStatus(ctx context.Context, severity diag.Severity, urn resource.URN, message string) error
}

// Logger shows messages beside the resource of one request, with its secrets and the config's taken out.
type Logger struct {
	engine  Engine
	urn     resource.URN
	secrets []string
	showing atomic.Bool // a status line is up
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
func (l *Logger) InfoStatus(line string) {
	if l.engine != nil {
		l.showing.Store(line != "")
		_ = l.engine.LogStatus(context.Background(), diag.Info, l.urn, l.redact(line))
	}
}

// clearStatus keeps the last thing that was waited for from standing beside a finished resource.
func (l *Logger) clearStatus() {
	if l.showing.Load() {
		l.InfoStatus("")
	}
}

// Hiding a shorter secret would garble unrelated words, and thereby give it away.
const shortestHiddenSecret = 4

// hide keeps the longest secrets first, or one that lies inside another would leave the rest of that one showing.
func (l *Logger) hide(secret string) {
	if len(secret) >= shortestHiddenSecret && !slices.Contains(l.secrets, secret) {
		l.secrets = append(l.secrets, strconv.Quote(secret), secret)
		slices.SortStableFunc(l.secrets, func(a, b string) int { return len(b) - len(a) })
	}
}

func (l *Logger) hideSecrets(value property.Value, inSecret bool) {
	inSecret = inSecret || value.Secret()
	switch {
	case value.IsString() && inSecret:
		l.hide(value.AsString())
	case value.IsArray():
		for _, element := range value.AsArray().All {
			l.hideSecrets(element, inSecret)
		}
	case value.IsMap():
		for _, entry := range value.AsMap().All {
			l.hideSecrets(entry, inSecret)
		}
	}
}

func (l *Logger) redact(message string) string {
	for _, secret := range l.secrets {
		message = strings.ReplaceAll(message, secret, "[secret]")
	}
	return strings.ToValidUTF8(message, "\uFFFD")
}
