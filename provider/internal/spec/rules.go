package spec

import (
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// This file holds the checks that several inputs share.

func requireOneOf(r field.Report, path string, value Token, allowed ...Token) {
	names := make([]string, len(allowed))
	for i, token := range allowed {
		if value == "" || value == token {
			return
		}
		names[i] = string(token)
	}
	r.Failf(path, "%q is not allowed; use one of: %s", value, strings.Join(names, ", "))
}

func requireDomain(r field.Report, domainID string) {
	if domainID == "" {
		r.Failf("domainId", "is empty; give the id of a Domain")
	}
}

// firstUses maps values that must be unique to the path that used each first.
type firstUses map[string]string

func (uses firstUses) refuseRepeat(r field.Report, path, value string) {
	if value == "" || !field.Known(value) {
		return
	}
	if first, repeated := uses[value]; repeated {
		r.Failf(path, "%q is already used by %s; change or remove one of them", value, first)
		return
	}
	uses[value] = path
}

func refuseRepeats[T any](r field.Report, list string, records []T, identity func(T) string, reason string) {
	seen := map[string]bool{}
	for i, record := range records {
		if path := field.Index(list, i); seen[identity(record)] && !r.Unknown(path) {
			r.Failf(path, "%s", reason)
		}
		seen[identity(record)] = true
	}
}

// inputUse says whether the input at a path is set.
type inputUse struct {
	path string
	set  bool
}

func refuseInputs(r field.Report, inputs []inputUse, reason string) {
	for _, input := range inputs {
		if input.set {
			r.Failf(input.path, "%s", reason)
		}
	}
}

func countSet(inputs ...bool) (count int) {
	for _, set := range inputs {
		if set {
			count++
		}
	}
	return count
}
