package infer

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// This file collects what a request's messages must hide, and what they may show.

// longestPublic is the length up to which an input counts as something that a message may name. A longer one is a
// document, and may well repeat a secret.
const longestPublic = 256

func (l *Logger) hide(secret string) {
	if !slices.Contains(l.secrets, secret) { // A request has each one several times, and searching a long one is slow.
		l.secrets = append(l.secrets, secret)
	}
	runSecrets.add(secret)
}

// hideMarked hides the strings and numbers that the engine marks as secret.
func (l *Logger) hideMarked(value property.Value, inSecret bool) {
	inSecret = inSecret || value.Secret()
	switch {
	case value.IsString() && inSecret:
		l.hide(value.AsString())
	case value.IsNumber() && inSecret:
		l.hide(strconv.FormatFloat(value.AsNumber(), 'f', -1, 64))
	case value.IsArray():
		for _, element := range value.AsArray().All {
			l.hideMarked(element, inSecret)
		}
	case value.IsMap():
		for _, entry := range value.AsMap().All {
			l.hideMarked(entry, inSecret)
		}
	}
}

// hideDecoded hides what only the typed value shows: a respelled secret, one that a tag marks, the keys of a secret map,
// and the credentials in a value that is no secret.
func (l *Logger) hideDecoded(value any, secret field.Paths) {
	field.Walk(value, func(path string, v reflect.Value) {
		switch {
		case v.Kind() == reflect.Map && secret.Covers(path):
			for key := range v.Seq() {
				l.hide(key.String())
			}
		case v.Kind() == reflect.String && secret.Covers(path):
			l.hide(v.String())
		case v.Kind() == reflect.String:
			_, credentials := splitCredentials(v)
			for _, credential := range credentials {
				l.hide(credential)
			}
		}
	})
}

// show notes the inputs that are no secret.
func (l *Logger) show(inputs any, secret field.Paths) {
	field.Walk(inputs, func(path string, v reflect.Value) {
		if v.Kind() != reflect.String || secret.Covers(path) {
			return
		}
		if text, _ := splitCredentials(v); len(text) <= longestPublic && !strings.Contains(text, "\n") {
			l.public = append(l.public, text)
		}
	})
}

func splitCredentials(text reflect.Value) (rest string, credentials []string) {
	if holder, ok := text.Interface().(field.CredentialHolder); ok {
		return holder.SplitCredentials()
	}
	return text.String(), nil
}

// HideRunSecrets has the request's messages also hide the secrets of every other resource that the provider has seen in
// this run. Call it before quoting something that may repeat another resource's input, as a guest may repeat its seed.
func (l *Logger) HideRunSecrets() { l.hidesRunSecrets.Store(true) }

// runSecrets has the secrets of every request so far. The engine starts a process for each provider and run.
var runSecrets secretSet

type secretSet struct{ members sync.Map }

func (s *secretSet) add(secret string) { s.members.LoadOrStore(secret, nil) }

func (s *secretSet) list() (secrets []string) {
	for secret := range s.members.Range {
		secrets = append(secrets, secret.(string))
	}
	return secrets
}
