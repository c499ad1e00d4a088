package balancer

import (
	"crypto/sha256"
	_ "embed" // for the script
	"fmt"
	"slices"
	"strings"
)

//go:embed control.sh
var controlScript string

// Command is a program to run in the guest. Only the configuration, on standard input, holds anything that a user wrote.
type Command struct {
	Argv  []string
	Stdin []byte
}

func control(stdin []byte, args ...string) Command {
	return Command{Argv: append([]string{"/bin/sh", "-c", controlScript, "control"}, args...), Stdin: stdin}
}

// stdinLimit is the most that one command sends on standard input, to stay within what the guest agent takes.
const stdinLimit = 48 << 10

// Commands returns the commands that make a guest serve the model. For a model without parts they remove the balancer.
// attempt is letters and digits that no other call uses.
func (m Model) Commands(attempt string) []Command {
	if len(m.Parts) == 0 {
		return []Command{control(nil, "remove")}
	}
	var commands []Command
	for chunk := range slices.Chunk([]byte(m.Config()), stdinLimit) {
		commands = append(commands, control(chunk, "stage", attempt))
	}
	apply := []string{"apply", attempt, controlScript}
	for _, port := range m.Ports() {
		apply = append(apply, fmt.Sprintf("%04X", port))
	}
	return append(commands, control(nil, apply...))
}

// ReportCommand returns the command that prints a Report. The guest's sockets are optional, because they can be many
// and only ConnectionsTo needs them.
func ReportCommand(withSockets bool) Command {
	if withSockets {
		return control(nil, "report", "sockets")
	}
	return control(nil, "report")
}

// Fault says how the guest differs from the model, or nothing.
func (r Report) Fault(m Model) string {
	switch {
	case r["config"] == "":
		return "its configuration is gone"
	case !strings.HasPrefix(r["config"], fmt.Sprintf("%x", sha256.Sum256([]byte(m.Config())))):
		return "its configuration was changed"
	case r["service"] != "running":
		return "its service was stopped or changed"
	default:
		return ""
	}
}
