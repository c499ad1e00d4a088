package usage

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// Survey holds the definitions of a host's domains as text. Parsing one takes longer than reading it, so that waits until
// an index needs it.
type Survey struct {
	texts []definitionText
	index func() *Index
}

type definitionText struct {
	// xml is empty if libvirt would not show it.
	xml   string
	index func() *Index
}

func newSurvey(texts []definitionText) *Survey {
	s := &Survey{texts: texts}
	s.index = sync.OnceValue(func() *Index { return s.Mentioning("") })
	return s
}

func newDefinitionText(domain host.Domain, view host.View, xml string) definitionText {
	return definitionText{xml: xml, index: sync.OnceValue(func() *Index {
		index := &Index{}
		if xml == "" || index.Add(domain, view, xml) != nil {
			index.Unread = []string{domain.Name}
		}
		return index
	})}
}

// escapable matches what XML, or a QEMU argument within it, may spell in another way.
var escapable = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// Mentioning returns an index that has at least the definitions in which one of the names occurs.
func (s *Survey) Mentioning(names ...string) *Index {
	// Search for the longest part of each name that has only one spelling.
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = slices.MaxFunc(escapable.Split(name+" ", -1), func(a, b string) int { return len(a) - len(b) })
	}
	index := &Index{uses: map[Key][]Use{}}
	for _, text := range s.texts {
		if text.xml == "" || slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text.xml, part) }) {
			index.merge(text.index())
		}
	}
	return index
}

// RecentAge is how old the answer of RecentDomains may be.
const RecentAge = 30 * time.Second

// surveys holds a host's latest survey of all domains, and of the running ones.
type surveys struct{ all, running concurrent.Fresh[*Survey] }

// SurveyDomains returns every definition, as it was no earlier than the call.
func SurveyDomains(ctx context.Context, h *host.Host) (*Survey, error) { return allDomains(ctx, h, 0) }

// Domains returns an index of every definition, which is never older than the call.
func Domains(ctx context.Context, h *host.Host) (*Index, error) {
	return wholeIndex(allDomains(ctx, h, 0))
}

// RecentDomains is Domains for a check that runs for every new VM, and could not afford a survey of its own.
func RecentDomains(ctx context.Context, h *host.Host) (*Index, error) {
	return wholeIndex(allDomains(ctx, h, RecentAge))
}

// RunningDomains is Domains for the running instances alone.
func RunningDomains(ctx context.Context, h *host.Host) (*Index, error) {
	return wholeIndex(host.Local[surveys](h).running.Get(ctx, "the survey of running domains", 0, func(ctx context.Context) (*Survey, error) {
		texts, err := readView(ctx, h, host.ViewLive)
		return newSurvey(texts), err
	}))
}

func wholeIndex(s *Survey, err error) (*Index, error) {
	if err != nil {
		return nil, err
	}
	return s.index(), nil
}

// allDomains returns a survey of every definition that is at most maxAge old. It reads the running instances first, so that it
// misses none that is being saved or defined, and the managed saves twice, so that it misses none that is being resumed.
func allDomains(ctx context.Context, h *host.Host, maxAge time.Duration) (*Survey, error) {
	return host.Local[surveys](h).all.Get(ctx, "the survey of domains", maxAge, func(ctx context.Context) (*Survey, error) {
		var live, asleepBefore, saved, asleep []definitionText
		read := func(view host.View, into *[]definitionText) func() error {
			return func() (err error) { *into, err = readView(ctx, h, view); return err }
		}
		err := concurrent.All(read(host.ViewLive, &live), read(host.ViewManagedSave, &asleepBefore))
		if err == nil {
			err = concurrent.All(read(host.ViewSaved, &saved), read(host.ViewManagedSave, &asleep))
		}
		resumed := slices.DeleteFunc(asleepBefore, func(before definitionText) bool {
			return slices.ContainsFunc(asleep, func(now definitionText) bool { return now.xml == before.xml })
		})
		return newSurvey(slices.Concat(live, saved, asleep, resumed)), err
	})
}

// readView reads one view of every domain that has it. It passes over a domain that has just gone, and a managed save that
// has just been resumed.
func readView(ctx context.Context, h *host.Host, view host.View) ([]definitionText, error) {
	domains, err := h.DomainsWith(ctx, view)
	if err != nil {
		return nil, err
	}
	texts, err := concurrent.Map(domains, host.SurveyWidth, func(domain host.Domain) ([]definitionText, error) {
		xml, err := domain.PublicXML(ctx, view)
		switch {
		case host.IsNotFound(err), view == host.ViewManagedSave && host.HasCode(err, host.CodeOperationInvalid):
			return nil, nil
		case err != nil && !host.IsRefusal(err):
			return nil, err
		default:
			return []definitionText{newDefinitionText(domain, view, xml)}, nil
		}
	})
	return slices.Concat(texts...), err
}
