// Package balancer is the model of a load balancer, and what HAProxy makes of it. It is pure.
package balancer

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// The XML namespace of the Model in a domain's metadata.
const (
	Namespace = "https://github.com/libvirt-native/pulumi-libvirt-native/balancer"
	Prefix    = "pulumilb"
)

const modelVersion = 1

// Kind is a kind of Part.
type Kind string

// The kinds of Part.
const (
	Balancer Kind = "LoadBalancer"
	Pool     Kind = "Pool"
	Listener Kind = "Listener"
	Member   Kind = "Member"
	Monitor  Kind = "Monitor"
)

// Key identifies a Part in its model. The Balancer has no Name, and only a Member or a Monitor has a Pool.
type Key struct {
	Kind Kind   `xml:"kind,attr" json:"kind"`
	Pool string `xml:"pool,attr,omitempty" json:"pool,omitempty"`
	Name string `xml:"name,attr,omitempty" json:"name,omitempty"`
}

// Part is what one resource adds to a balancer. Each kind uses a few of the fields.
type Part struct {
	Key
	// Token is random. The undo of a failed creation checks it, so that it never removes another part of the same name.
	Token string `xml:"token,attr"`

	Label       spec.Name      `xml:"label,attr,omitempty"`
	Protocol    spec.Protocol  `xml:"protocol,attr,omitempty"`
	Algorithm   spec.Algorithm `xml:"algorithm,attr,omitempty"`
	DefaultPool string         `xml:"defaultPool,attr,omitempty"`
	Address     spec.IP        `xml:"address,attr,omitempty"`
	Port        int            `xml:"port,attr,omitempty"`
	Weight      int            `xml:"weight,attr,omitempty"`
	Checked     bool           `xml:"checked,attr,omitempty"` // a member that is checked even without a monitor
	Path        spec.URLPath   `xml:"path,attr,omitempty"`
	Interval    spec.Duration  `xml:"interval,attr,omitempty"`
	Timeout     spec.Duration  `xml:"timeout,attr,omitempty"`
	Retries     int            `xml:"retries,attr,omitempty"`
}

// Model is a balancer and its parts. Without parts it stands for no balancer. Its methods return a new model, and leave
// the old one as it is.
type Model struct {
	XMLName xml.Name `xml:"balancer"`
	Version int      `xml:"version,attr"`
	Parts   []Part   `xml:"part"`
}

// Parse reads the model from a domain's metadata. An empty document is no balancer.
func Parse(doc string) (Model, error) {
	var m Model
	if doc == "" {
		return m, nil
	}
	if err := xml.Unmarshal([]byte(doc), &m); err != nil {
		return m, fmt.Errorf("read the balancer's metadata: %w", err)
	}
	if m.Version > modelVersion {
		return m, fmt.Errorf("the balancer was written in format %d by a newer release of the provider; upgrade this one", m.Version)
	}
	for _, part := range m.Parts {
		if err := part.checkText(); err != nil {
			return m, fmt.Errorf("the balancer's metadata was edited by hand: %s %q: %w", part.Kind, part.Name, err)
		}
	}
	return m, nil
}

// checkText checks the fields that go into the configuration unescaped. Inputs have passed the same checks, but
// metadata can be edited by hand.
func (p Part) checkText() (err error) {
	if p.Path != "" {
		_, err = p.Path.Normalize()
	}
	if p.Kind == Member && err == nil {
		_, err = p.Address.Normalize()
	}
	return err
}

// XML returns the model as a domain's metadata stores it, or "" for a model without parts.
func (m Model) XML() string {
	if len(m.Parts) == 0 {
		return ""
	}
	encoded, _ := xml.Marshal(Model{Version: modelVersion, Parts: m.Parts}) // Strings and numbers always encode.
	return string(encoded)
}

// Find returns a part.
func (m Model) Find(key Key) (Part, bool) {
	return m.first(func(p Part) bool { return p.Key == key })
}

func (m Model) first(matches func(Part) bool) (Part, bool) {
	if i := slices.IndexFunc(m.Parts, matches); i >= 0 {
		return m.Parts[i], true
	}
	return Part{}, false
}

func (m Model) all(kind Kind, pool string) []Part {
	return slices.DeleteFunc(slices.Clone(m.Parts), func(p Part) bool { return p.Kind != kind || p.Pool != pool })
}

// Put adds a part or changes it, unless the others could not work with it.
func (m Model) Put(part Part) (Model, error) {
	others := m.without(part.Key)
	if err := others.checkCanAdd(part); err != nil {
		return m, err
	}
	others.Parts = append(others.Parts, part)
	// The configuration must not depend on the order of arrival.
	slices.SortFunc(others.Parts, func(a, b Part) int {
		return slices.Compare([]string{string(a.Kind), a.Pool, a.Name}, []string{string(b.Kind), b.Pool, b.Name})
	})
	return others, nil
}

func (m Model) without(key Key) Model {
	m.Parts = slices.DeleteFunc(slices.Clone(m.Parts), func(p Part) bool { return p.Key == key })
	return m
}

func (m Model) checkCanAdd(part Part) error {
	if _, exists := m.Find(Key{Kind: Balancer}); !exists && part.Kind != Balancer {
		return fmt.Errorf("%s: the domain has no balancer; give the id of a resource of the lb module", part.parentInput())
	}
	switch part.Kind {
	case Listener:
		return m.checkListener(part)
	case Member, Monitor:
		if _, exists := m.Find(Key{Kind: Pool, Name: part.Pool}); !exists {
			return fmt.Errorf("poolId: the balancer has no pool %q; give the id of a Pool", part.Pool)
		}
	}
	if monitors := m.all(Monitor, part.Pool); part.Kind == Monitor && len(monitors) > 0 {
		return fmt.Errorf("poolId: pool %q already has the monitor %q, and can have only one; edit that one", part.Pool, monitors[0].Name)
	}
	return nil
}

func (k Key) parentInput() string {
	if k.Pool != "" {
		return "poolId"
	}
	return "loadBalancerId"
}

func (m Model) checkListener(listener Part) error {
	if other, taken := m.first(func(p Part) bool { return p.Kind == Listener && p.Port == listener.Port }); taken {
		return fmt.Errorf("port: %d is already used by listener %q; choose another, or remove that one in an update of its own",
			listener.Port, other.Name)
	}
	pool, exists := m.Find(Key{Kind: Pool, Name: listener.DefaultPool})
	if !exists {
		return fmt.Errorf("defaultPoolId: the balancer has no pool %q; give the id of a Pool", listener.DefaultPool)
	}
	if pool.Protocol != listener.Protocol {
		return fmt.Errorf("protocol: the listener is %s, but pool %q is %s; give both the same protocol",
			listener.Protocol, pool.Name, pool.Protocol)
	}
	return nil
}

// Remove takes a part away, unless others depend on it. One that is not there is no error.
func (m Model) Remove(key Key) (Model, error) {
	rest := m.without(key)
	var users []string
	for _, p := range rest.Parts {
		usesPool := key.Kind == Pool && (p.Pool == key.Name || p.DefaultPool == key.Name)
		if key.Kind == Balancer || usesPool {
			users = append(users, fmt.Sprintf("%s %q", p.Kind, p.Name))
		}
	}
	if len(users) > 0 {
		return m, fmt.Errorf("the %s is not deleted, because it is used by %s; delete those first", key.Kind, strings.Join(users, ", "))
	}
	return rest, nil
}

// Ports lists the ports that HAProxy listens on.
func (m Model) Ports() []int {
	ports := []int{spec.BalancerStatsPort}
	for _, listener := range m.all(Listener, "") {
		ports = append(ports, listener.Port)
	}
	return ports
}
