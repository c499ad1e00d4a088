package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file chooses a placement's host from figures. It is pure.

// demand is what a placement asks for.
type demand struct {
	// Hosts is empty if any will do.
	Hosts       []string `json:"hosts,omitempty"`
	MemoryBytes uint64   `json:"memoryBytes,omitempty"`
	VCPUs       int      `json:"vcpus,omitempty"`
	Group       string   `json:"group,omitempty"`
}

func (d demand) allows(hostName string) bool {
	return len(d.Hosts) == 0 || slices.Contains(d.Hosts, hostName)
}

// candidate is a host, with what has been placed on it.
type candidate struct {
	name string
	// unavailable says why it takes nothing, such as that it is draining.
	unavailable string
	cpus        int
	// memoryBytes is all that it has. committedBytes is that of its running domains, and of this run's placements.
	memoryBytes, committedBytes, stoppedBytes uint64
	// groups has the spread group of each of the stack's placements on it, by its key.
	groups map[string]string
}

func (c *candidate) uncommitted() uint64 { return c.memoryBytes - min(c.committedBytes, c.memoryBytes) }

func (c *candidate) fits(d demand) bool {
	return c.unavailable == "" && c.uncommitted() >= d.MemoryBytes && c.cpus >= d.VCPUs
}

// members counts the other placements of a group on the host.
func (c *candidate) members(key, group string) (count int) {
	for other, itsGroup := range c.groups {
		if group != "" && itsGroup == group && other != key {
			count++
		}
	}
	return count
}

func (c *candidate) take(key string, d demand) {
	c.committedBytes += d.MemoryBytes
	c.groups[key] = d.Group
}

func (c *candidate) giveBack(key string, d demand) {
	c.committedBytes -= d.MemoryBytes
	delete(c.groups, key)
}

func (c *candidate) String() string {
	if c.unavailable != "" {
		return fmt.Sprintf("%q %s", c.name, c.unavailable)
	}
	return fmt.Sprintf("%q has %s of %s uncommitted, and %d CPUs",
		c.name, waiter.RoundedBytes(c.uncommitted()), waiter.RoundedBytes(c.memoryBytes), c.cpus)
}

// choose returns the candidate with room that has the fewest members of the group, then the most uncommitted memory, and then
// the least memory in stopped domains.
func choose(candidates []*candidate, key string, d demand) (*candidate, error) {
	var allowed, fitting []*candidate
	for _, c := range candidates {
		if d.allows(c.name) {
			allowed = append(allowed, c)
			if c.fits(d) {
				fitting = append(fitting, c)
			}
		}
	}
	if len(fitting) == 0 {
		return nil, noRoom(allowed, d)
	}
	return slices.MinFunc(fitting, func(a, b *candidate) int {
		return cmp.Or(
			cmp.Compare(a.members(key, d.Group), b.members(key, d.Group)), cmp.Compare(b.uncommitted(), a.uncommitted()),
			cmp.Compare(a.stoppedBytes, b.stoppedBytes), cmp.Compare(len(a.groups), len(b.groups)), cmp.Compare(a.name, b.name),
		)
	}), nil
}

func noRoom(candidates []*candidate, d demand) error {
	figures := make([]string, len(candidates))
	for i, c := range candidates {
		figures[i] = c.String()
	}
	return fmt.Errorf("no host has room for %s of memory and %d vCPUs: %s; free memory on one, end a drain, or add a host",
		waiter.RoundedBytes(d.MemoryBytes), max(d.VCPUs, 1), strings.Join(figures, "; "))
}

// reservation is a host that is set aside for a placement which has yet to ask.
type reservation struct {
	on *candidate
	demand
}

// reserveAll finds a host for each demand, the largest first. If one has none, it reserves nothing, and returns that one's key.
func reserveAll(candidates []*candidate, demands map[string]demand) (reserved map[string]reservation, unplaced string, _ error) {
	reserved = map[string]reservation{}
	for _, key := range slices.SortedFunc(maps.Keys(demands), func(a, b string) int {
		return cmp.Or(cmp.Compare(demands[b].MemoryBytes, demands[a].MemoryBytes), cmp.Compare(a, b))
	}) {
		chosen, err := choose(candidates, key, demands[key])
		if err != nil {
			for other, r := range reserved {
				r.on.giveBack(other, r.demand)
			}
			return nil, key, err
		}
		chosen.take(key, demands[key])
		reserved[key] = reservation{on: chosen, demand: demands[key]}
	}
	return reserved, "", nil
}
