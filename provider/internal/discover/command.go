// Package discover is the plugin's discover command, which prints a host's objects as a file for `pulumi import -f`.
package discover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

const help = `Prints a host's pools, volumes, networks, network filters and domains as a file for "pulumi import -f".

Usage:
  pulumi-resource-libvirt-native discover [URI] [flags] > host.json
  pulumi import -f host.json

URI is a libvirt connection URI, and defaults to LIBVIRT_DEFAULT_URI, else qemu:///system. Give the stack the same one.
What a stack manages already is left out, and so is what cannot be imported. Standard error says what and why.
A PATTERN has *, ? and [a-z] as in a shell, so put it in quotes. A flag that takes one may be repeated.

Flags:
`

// options are the command's flags.
type options struct {
	names, excluded     []string
	all, flat           bool
	hostName, stateFile string
}

func (o *options) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("discover", pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	flags.StringArrayVar(&o.names, "name", nil, "list only the objects whose names match `PATTERN`")
	flags.StringArrayVar(&o.excluded, "exclude", nil, "leave out the objects whose names match `PATTERN`")
	flags.StringVar(&o.stateFile, "state", "", "add to a stack that has resources; `FILE` is from its \"pulumi stack export\"")
	flags.BoolVar(&o.all, "all", false, "also list what any stack manages, and the filters that libvirt comes with")
	flags.BoolVar(&o.flat, "flat", false, "give no resource a parent; parents make \"pulumi destroy\" delete a VM before its disks")
	flags.StringVar(&o.hostName, "host", "", "import from the entry `NAME` of the provider's hosts")
	return flags
}

func (o *options) validate() error {
	for flag, patterns := range map[string][]string{"--name": o.names, "--exclude": o.excluded} {
		for _, pattern := range patterns {
			if pattern == "" {
				return fmt.Errorf("%s: the pattern is empty; give a name, or a pattern such as 'web-*'", flag)
			}
			if _, err := spec.NamePattern(pattern).Normalize(); err != nil {
				return fmt.Errorf("%s: %w", flag, err)
			}
		}
	}
	if name, _, _ := spec.CutHostPrefix(o.hostName + "::"); name != o.hostName {
		return fmt.Errorf("--host: %q cannot be the name of a host; give a key of the provider's hosts, and its URI as the argument", o.hostName)
	}
	return nil
}

// Run runs the command. pkg is the name of the Pulumi package, and args are those after "discover".
func Run(ctx context.Context, pkg string, args []string, stdout, stderr io.Writer) error {
	var chosen options
	flags := chosen.flags()
	switch err := flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		_, err := io.WriteString(stdout, help+flags.FlagUsages())
		return err
	case err != nil:
		return fmt.Errorf("%w; see discover --help", err)
	case flags.NArg() > 1:
		return fmt.Errorf("discover takes one URI, and got %q; if that is a pattern which the shell has expanded, quote it", flags.Args())
	}
	if err := chosen.validate(); err != nil {
		return err
	}
	var into stack
	if chosen.stateFile != "" {
		var err error
		if into, err = readStack(chosen.stateFile, pkg, chosen.hostName); err != nil {
			return err
		}
	}
	hosts, err := fleet.New(transport.Config{URI: flags.Arg(0)}, fleet.Defaults{})
	if err != nil {
		return err
	}
	ctx = waiter.WithStatus(ctx, func(line string) { _, _ = fmt.Fprintln(stderr, line) })
	found, err := survey(infer.WithConfig(ctx, hosts), hosts.Default())
	if err = errors.Join(err, hosts.Close()); err != nil {
		return err
	}
	file, report := plan(pkg, found, into, chosen)
	encoder := json.NewEncoder(stdout)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(file); err != nil {
		return fmt.Errorf("print the import file: %w", err)
	}
	_, err = io.WriteString(stderr, report)
	return err
}
