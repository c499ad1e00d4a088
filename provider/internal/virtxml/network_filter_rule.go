package virtxml

import (
	"encoding/xml"
	"maps"
	"reflect"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

type filterRule struct {
	Action     string       `xml:"action,attr"`
	Direction  string       `xml:"direction,attr"`
	Priority   int          `xml:"priority,attr"`
	StateMatch string       `xml:"statematch,attr,omitempty"`
	Match      *filterMatch `xml:",any"`
}

// filterMatch is the element that is named after a rule's protocol.
type filterMatch struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
}

// condition is an attribute of a filterMatch, and the input that it comes from.
type condition struct{ input, attribute, value string }

func conditionsOf(rule spec.FilterRule) []condition {
	var conditions []condition
	add := func(input, attribute, value string) {
		if value != "" {
			conditions = append(conditions, condition{input: input, attribute: attribute, value: value})
		}
	}
	addPair := func(input, value, separator, first, second string) {
		before, after, _ := strings.Cut(value, separator)
		add(input, first, before)
		add(input, second, after)
	}
	addPair("source", string(rule.Source), "/", "srcipaddr", "srcipmask")
	addPair("destination", string(rule.Destination), "/", "dstipaddr", "dstipmask")
	addPair("sourcePort", string(rule.SourcePort), "-", "srcportstart", "srcportend")
	addPair("destinationPort", string(rule.DestinationPort), "-", "dstportstart", "dstportend")
	add("sourceMac", "srcmacaddr", string(rule.SourceMAC))
	add("destinationMac", "dstmacaddr", string(rule.DestinationMAC))
	add("states", "state", statesAttribute(rule.States))
	add("comment", "comment", rule.Comment)
	if rule.Negate {
		add("negate", "match", "no")
	}
	for _, name := range slices.Sorted(maps.Keys(rule.Attributes)) {
		conditions = append(conditions, condition{input: field.Key("attributes", name), attribute: name, value: rule.Attributes[name]})
	}
	return conditions
}

func statesAttribute(states []spec.Token) string {
	var names []string
	for _, state := range spec.ConnectionStates {
		if slices.Contains(states, state) {
			names = append(names, strings.ToUpper(string(state)))
		}
	}
	return strings.Join(names, ",")
}

func newFilterRule(args spec.FilterRule) filterRule {
	rule := filterRule{Action: string(args.Action), Direction: string(args.Direction), Priority: args.Priority}
	if args.Stateless {
		rule.StateMatch = "false"
	}
	if args.Protocol != "" {
		rule.Match = &filterMatch{XMLName: xml.Name{Local: string(args.Protocol)}}
		for _, c := range conditionsOf(args) {
			rule.Match.Attributes = append(rule.Match.Attributes, xml.Attr{Name: xml.Name{Local: c.attribute}, Value: c.value})
		}
	}
	return rule
}

func (r filterRule) args() spec.FilterRule {
	match, rest := orZero(r.Match), attributeSet{}
	for _, attribute := range match.Attributes {
		rest[attribute.Name.Local] = attribute.Value
	}
	args := spec.FilterRule{
		Action: spec.FilterAction(r.Action), Direction: spec.FilterDirection(r.Direction), Priority: r.Priority,
		Protocol: spec.Token(match.XMLName.Local), Stateless: r.StateMatch == "false",
		Source:          takeAttributes[spec.FilterAddress](rest, "/", "srcipaddr", "srcipmask"),
		Destination:     takeAttributes[spec.FilterAddress](rest, "/", "dstipaddr", "dstipmask"),
		SourcePort:      takeAttributes[spec.FilterPorts](rest, "-", "srcportstart", "srcportend"),
		DestinationPort: takeAttributes[spec.FilterPorts](rest, "-", "dstportstart", "dstportend"),
		SourceMAC:       takeAttributes[spec.FilterMAC](rest, "", "srcmacaddr"),
		DestinationMAC:  takeAttributes[spec.FilterMAC](rest, "", "dstmacaddr"),
		Negate:          rest.take("match") == "no", Comment: rest.take("comment"),
	}
	for state := range strings.FieldsFuncSeq(rest.take("state"), func(c rune) bool { return c == ',' }) {
		args.States = append(args.States, spec.Token(strings.ToLower(state)))
	}
	if len(rest) > 0 {
		args.Attributes = rest
	}
	return args
}

type attributeSet map[string]string

func (s attributeSet) take(name string) string {
	defer delete(s, name)
	return s[name]
}

// takeAttributes joins attributes into one input. It leaves those that the input cannot spell, such as a variable mask.
func takeAttributes[T interface {
	~string
	field.Normalizer
}](from attributeSet, separator string, names ...string) T {
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = from[name]
	}
	normal, err := T(strings.TrimSuffix(strings.Join(values, separator), separator)).Normalize()
	if err != nil {
		return ""
	}
	maps.DeleteFunc(from, func(name, _ string) bool { return slices.Contains(names, name) })
	return T(normal)
}

// CheckFilterRules refuses the conditions that a rule's protocol lacks. libvirt would silently drop them, and the rule
// would match more than was meant.
func CheckFilterRules(rules []spec.FilterRule, r field.Report) {
	for i, rule := range rules {
		at := field.Index("rules", i)
		if r.Unknown(at + ".protocol") {
			continue
		}
		allowed, used := protocolAttributes(rule.Protocol), map[string]string{}
		for _, c := range conditionsOf(rule) {
			switch path := field.Join(at, c.input); {
			case slices.Contains(slices.Collect(maps.Values(used)), c.input):
			case rule.Protocol == "":
				r.Failf(path, "needs a protocol; set one, such as \"tcp\" or \"all\"")
			case !slices.Contains(allowed, c.attribute):
				r.Failf(path, "protocol %q has no such condition; remove it, or use another protocol", rule.Protocol)
			case used[c.attribute] != "":
				r.Failf(path, "is already set by %s; remove one of them", used[c.attribute])
			}
			used[c.attribute] = c.input
		}
	}
}

// protocolAttributes lists the attributes that a rule for a protocol can have. It takes them from libvirtxml, which
// follows libvirt's schema.
func protocolAttributes(protocol spec.Token) []string {
	var names []string
	for element := range reflect.TypeFor[libvirtxml.NWFilterRule]().Fields() {
		if element.Tag.Get("xml") != string(protocol) {
			continue
		}
		for _, attribute := range reflect.VisibleFields(element.Type.Elem()) {
			if name, _, isAttribute := strings.Cut(attribute.Tag.Get("xml"), ",attr"); isAttribute {
				names = append(names, name)
			}
		}
	}
	return names
}
