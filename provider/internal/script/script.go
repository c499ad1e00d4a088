// Package script holds the shell scripts that run in guests, through the agent or from a seed. They need a POSIX shell
// and what both coreutils and BusyBox have. It is pure.
package script

import (
	"embed"
	"maps"
	"slices"
	"strings"
)

//go:embed *.sh
var sources embed.FS

// Script is the name of one script's file.
type Script string

// The scripts. Each file begins with the variables that it takes.
const (
	Command      Script = "command.sh"
	File         Script = "file.sh"
	FileSystem   Script = "file_system.sh"
	InstallAgent Script = "install_agent.sh"
	Interfaces   Script = "interfaces.sh"
	job          Script = "job.sh"
)

// Variables are a script's parameters. They are part of its text, since arguments would show in the guest's process list
// and in its agent's log.
type Variables map[string]string

// With returns a script's text with its variables set. It runs in a subshell that reads no input, so the text can be a
// shell's standard input, or a part of a longer script.
func (s Script) With(variables Variables) string {
	var text strings.Builder
	text.WriteString("(\nset -eu\nexport LC_ALL=C PATH=" + rootPath + ":$PATH\n")
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		text.WriteString(name + "=" + Quote(variables[name]) + "\n")
	}
	text.WriteString(s.source())
	text.WriteString(") </dev/null\n")
	return text.String()
}

// Job returns the script that script.Command starts in a job's directory. It runs argv in dir after the exports, both of
// which are shell text.
func Job(jobDir, dir, exports, argv string) string {
	return "job=" + Quote(jobDir) + " dir=" + Quote(dir) + "\nset -- " + argv + "\nexport_all() {\n:\n" + exports + "\n}\n" + job.source()
}

// source returns the text of an embedded script.
func (s Script) source() string {
	source, err := sources.ReadFile(string(s))
	if err != nil {
		panic(err)
	}
	return string(source)
}

// rootPath is where root finds programs.
const rootPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Quote returns a word that a shell reads as exactly the text, which must have no NUL.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Flag is the value of a variable that is either set or empty.
func Flag(set bool) string {
	if set {
		return "yes"
	}
	return ""
}
