package spec

import (
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

const (
	// MaxCommandStream is the most that a guest:Command may read from stdin, or write to stdout or to stderr.
	MaxCommandStream = 16 * MiB
	// MaxCommandWord is the most that a command, an argument or a variable may hold. Linux's own limit is 128 KiB.
	MaxCommandWord = 120 * KiB
)

// CommandArgs are the inputs of a guest:Command.
type CommandArgs struct {
	// The ID or the name of the domain.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`
	// The command to run when the resource is created, and without `update` also when it is edited. It may have many
	// lines, and up to 120 KiB.
	Create CommandText `pulumi:"create" effect:"live"`
	// The command to run when an input is edited, other than `delete`. It finds the last run's output in
	// `PULUMI_COMMAND_STDOUT` and `PULUMI_COMMAND_STDERR`, if that has no more than 120 KiB.
	Update CommandText `pulumi:"update,optional" effect:"live"`
	// The command to run when the resource is deleted, with the variables that `update` gets. It is skipped with a warning if the VM
	// is not running.
	Delete CommandText `pulumi:"delete,optional" effect:"none"`
	// The program and the arguments that the command is appended to. Defaults to `["/bin/sh", "-c"]`. If the command is a
	// secret, this must end in `-c` or the like and stay root, and gets the command as a file instead.
	Interpreter []string `pulumi:"interpreter,optional" effect:"live"`
	// Variables to set, each with up to 120 KiB.
	Environment map[string]string `pulumi:"environment,optional" effect:"live"`
	// The text that the command reads, with up to 16 MiB.
	Stdin string `pulumi:"stdin,optional" effect:"live"`
	// The directory to run it in. Defaults to `/`.
	Dir GuestPath `pulumi:"dir,optional" effect:"live"`
	// Values of any type. A change replaces the resource, so that `create` runs again, and then the old `delete`.
	Triggers []field.Any `pulumi:"triggers,optional" effect:"replace"`
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Validate checks that a guest can take each value. Its messages quote none of them.
func (a CommandArgs) Validate(r field.Report) {
	refuseNonXMLText(r, CommandArgs{DomainID: a.DomainID})
	words := CommandArgs{Create: a.Create, Update: a.Update, Delete: a.Delete, Interpreter: a.Interpreter, Environment: a.Environment}
	field.Walk(words, func(at string, v reflect.Value) {
		switch {
		case v.Kind() != reflect.String:
		case strings.Contains(v.String(), "\x00"):
			r.Failf(at, "has a NUL character, which a program cannot be given; pass it in stdin")
		case v.Len() > MaxCommandWord:
			r.Failf(at, "has %d bytes, and the limit is %d KiB; pass it in stdin, or as a guest:File", v.Len(), MaxCommandWord/KiB)
		}
	})
	for _, name := range slices.Sorted(maps.Keys(a.Environment)) {
		if !variableName.MatchString(name) {
			r.Failf("environment", "%q is not a variable's name; use letters, digits and underscores, and begin with a letter", name)
		}
	}
	if len(a.Stdin) > MaxCommandStream {
		r.Failf("stdin", "has %d bytes, and the limit is %d MiB; give it as a guest:File", len(a.Stdin), MaxCommandStream/MiB)
	}
	if len(a.Interpreter) > 0 && a.Interpreter[0] == "" {
		r.Failf("interpreter[0]", "is empty; name a program, such as \"/bin/bash\"")
	}
}

// Argv returns the program and the arguments that run a command.
func (a CommandArgs) Argv(command string) []string {
	if len(a.Interpreter) == 0 {
		return []string{"/bin/sh", "-c", command}
	}
	return append(slices.Clone(a.Interpreter), command)
}

// commandFlag is -c, which may end a group of flags, as in -euc.
var commandFlag = regexp.MustCompile(`^(-[A-Za-z]*)c$`)

// userChangers run a command as another user, who cannot read root's file.
var userChangers = []string{"su", "sudo", "runuser", "doas", "setpriv"}

// ArgvForFile returns the program and the arguments that run the command in a file, or nil if the interpreter's
// arguments do not show how.
func (a CommandArgs) ArgvForFile(file string) []string {
	argv := a.Argv(file)
	flag := len(argv) - 2
	switch others := commandFlag.FindStringSubmatch(argv[flag]); {
	case others == nil || flag == 0 || slices.Contains(userChangers, path.Base(argv[0])):
		return nil
	case others[1] == "-":
		return slices.Delete(argv, flag, flag+1)
	default:
		argv[flag] = others[1]
		return argv
	}
}

// CommandText is a command for a guest's interpreter.
type CommandText string

// Key returns the command as it is run. A script that was saved on Windows has a byte order mark or carriage returns,
// which a shell would take for parts of its words.
func (c CommandText) Key() string {
	return strings.ReplaceAll(strings.TrimPrefix(string(c), "\uFEFF"), "\r\n", "\n")
}
