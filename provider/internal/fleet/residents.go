package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// residents says which hypervisors hold the resources of one provider, so that a new resource is not made on another.
// The engine may ask for the new one before it shows any that exists, so a file keeps the answer from run to run. The
// file is only a cache: without it, the resources that this run has shown still count.
type residents struct {
	mu    sync.Mutex
	file  string // empty if the engine gave the provider no ID
	shown []Identity
	saved bool
	// departed is set when a resource has left in this run. A run that merely ends early, or has targets, shows none either.
	departed bool
}

func (r *residents) beginRun(providerID, hostName string) {
	if providerID != "" {
		r.file = filepath.Join(LockDir("hypervisors"), fmt.Sprintf("%x.json", sha256.Sum256([]byte(providerID+hostName))))
	}
}

// NoteResident says that one of the provider's resources was last seen on this hypervisor.
func (h *Host) NoteResident(on Identity) {
	r := &h.residents
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.shown, on) {
		r.shown = append(r.shown, on)
	}
	// One from another address may have come from another provider, and may go back to it.
	if r.saved || r.file == "" || !on.SharesAddress(h.Configured()) {
		return
	}
	r.saved = true
	text, _ := json.Marshal(on) // Strings always encode.
	if os.MkdirAll(filepath.Dir(r.file), 0o700) == nil {
		_ = os.WriteFile(r.file, text, 0o600)
	}
}

// ResidentElsewhere returns a hypervisor other than here that holds one of the provider's resources, if it knows of one.
func (h *Host) ResidentElsewhere(here Identity) (_ Identity, found bool) {
	r := &h.residents
	r.mu.Lock()
	defer r.mu.Unlock()
	known := slices.Clone(r.shown)
	var cached Identity
	if text, err := os.ReadFile(r.file); err == nil && json.Unmarshal(text, &cached) == nil {
		known = append(known, cached)
	}
	for _, was := range known {
		if !h.Admits(was, here) {
			return was, true
		}
	}
	return Identity{}, false
}

// NoteDeparture says that one of the provider's resources is deleted, or was found to be gone.
func (h *Host) NoteDeparture() {
	h.residents.mu.Lock()
	defer h.residents.mu.Unlock()
	h.residents.departed = true
}

// endRun removes the file if resources have left, and the run has shown none that stays.
func (r *residents) endRun() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.shown) == 0 && r.departed && r.file != "" {
		_ = os.Remove(r.file) // There may be none.
	}
}
