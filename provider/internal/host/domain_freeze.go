package host

import (
	"context"
	"time"
)

// freezeTimeout is how long a guest gets to write out its caches and to run its own hooks.
const freezeTimeout = 2 * time.Minute

// Frozen reports whether the guest's file systems are frozen, by whomever.
func (d Domain) Frozen(ctx context.Context) (bool, error) {
	status, err := askAgent[string](ctx, d, "guest-fsfreeze-status", nil)
	return status == "frozen", domainError("ask the agent of", d.Name, err)
}

// Freeze has the guest write out its file systems and block all writes, until Thaw.
func (d Domain) Freeze(ctx context.Context) error {
	_, err := d.agentCommandWithin(ctx, `{"execute":"guest-fsfreeze-freeze"}`, freezeTimeout)
	return domainError("freeze the file systems of", d.Name, err)
}

// Thaw lets the guest write again. A guest that is not frozen is no error.
func (d Domain) Thaw(ctx context.Context) error {
	_, err := d.AgentCommand(ctx, `{"execute":"guest-fsfreeze-thaw"}`)
	return domainError("thaw the file systems of", d.Name, err)
}
