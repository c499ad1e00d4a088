package spec

import (
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// This file refuses text that would not come back from libvirt, or reach dnsmasq, as it was given.

// refuseNonXMLText refuses every string in inputs with a character that XML cannot hold. An encoder would silently
// replace it.
func refuseNonXMLText(r field.Report, inputs any) {
	field.Walk(inputs, func(path string, v reflect.Value) {
		if v.Kind() == reflect.String && strings.ContainsFunc(path+v.String(), invalidInXML) {
			r.Failf(path, "has a control character, which libvirt's XML cannot hold; remove it")
		}
	})
}

func invalidInXML(c rune) bool {
	isControl := c < ' ' && c != '\t' && c != '\n' && c != '\r'
	return isControl || c == 0xFFFE || c == 0xFFFF
}

// hasControlCharacter reports whether text is unfit for an XML attribute. libvirt saves a tab or a line break there as
// it is, and reads it back as a space when the daemon restarts.
func hasControlCharacter(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return unicode.IsControl(c) || invalidInXML(c) })
}

// validateLine refuses control characters in text that goes into an XML attribute, or into dnsmasq.conf, where a line
// break would start another option.
func validateLine(r field.Report, path, text string) {
	// refuseNonXMLText reports the rest.
	if hasControlCharacter(text) && !strings.ContainsFunc(text, invalidInXML) {
		r.Failf(path, "has a line break or another control character; write it on one line")
	}
}

// quotedString is one of the comma-separated strings of a dnsmasq option, wholly in quotes.
var quotedString = regexp.MustCompile(`(^|,) *"([^"\\]|\\.)*" *`)

// validateDnsmasqValue refuses text that dnsmasq would read as syntax. libvirt copies it into dnsmasq.conf without
// quoting it.
func validateDnsmasqValue(r field.Report, path, text string) {
	validateLine(r, path, text)
	if bare := quotedString.ReplaceAllString(text, "$1"); strings.Contains(bare, `"`) || strings.Contains(bare, " #") {
		r.Failf(path, `has a quote, or a # after a space, which dnsmasq would read as syntax; `+
			`put the whole text in double quotes, and write \" and \\ inside them`)
	}
}

// validateLines applies validateLine to every string in a struct.
func validateLines(r field.Report, inputs any) {
	field.Walk(inputs, func(path string, v reflect.Value) {
		if v.Kind() == reflect.String {
			validateLine(r, path, v.String())
		}
	})
}

func refuseCarriageReturn(r field.Report, path, text string) {
	if strings.Contains(text, "\r") {
		r.Failf(path, "has a carriage return, which libvirt does not keep; end lines with \\n alone")
	}
}
