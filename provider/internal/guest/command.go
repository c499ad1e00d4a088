package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Command runs commands as root in a Linux guest, through the guest agent, when it is created, edited and deleted.
//
// A command has no time limit but `customTimeouts`. That, or Ctrl-C, stops it in the guest. After any other interruption,
// the next update takes the result of the same run, or warns that it runs the command again.
type Command struct{}

// CommandState is a Command's outputs.
type CommandState struct {
	spec.CommandArgs
	InGuest

	// What the last command wrote to its standard output, without the last line end. It may write 16 MiB. This is a
	// secret if any input is; otherwise make it one with the option `additionalSecretOutputs`.
	Stdout string `pulumi:"stdout" provider:"derived"`
	// What the last command wrote to its standard error, on the same terms as `stdout`.
	Stderr string `pulumi:"stderr" provider:"derived"`

	// Updates counts the updates that ran a command, which tells one from the next in the guest's marker.
	Updates int `pulumi:"__updates,optional"`
}

// WorkKinds lists what this package's creations write to the journal.
func WorkKinds() lifecycle.Registry { return lifecycle.Registry{&commandWork{}} }

// Check refuses a secret that the guest's process list would show.
func (Command) Check(
	ctx context.Context, req infer.CheckRequest[spec.CommandArgs, CommandState],
) (infer.CheckResponse[spec.CommandArgs], error) {
	checked, args := infer.CheckResponse[spec.CommandArgs]{Inputs: req.Inputs}, req.Inputs
	for _, command := range []spec.CommandText{args.Create, args.Update, args.Delete} {
		isSecret := command != "" && infer.GetLogger(ctx).IsSecret(string(command))
		if isSecret && args.ArgvForFile("") == nil && !req.Unknown.Touches("interpreter") {
			checked.Failures = []field.Failure{{Property: "interpreter", Reason: "would get a secret command as an argument, which " +
				"the guest's process list shows; pass the secret in environment or stdin, or use a shell with -c that stays root"}}
		}
	}
	return checked, nil
}

// Diff plans the changes.
func (Command) Diff(ctx context.Context, req infer.DiffRequest[spec.CommandArgs, CommandState]) (infer.DiffResponse, error) {
	return req.State.diff(ctx, change.Between(req.State.CommandArgs, req.Inputs, req.Unknown), req.ID, req.Inputs.DomainID), nil
}

// Create runs the create command.
func (Command) Create(ctx context.Context, req infer.CreateRequest[spec.CommandArgs]) (none infer.CreateResponse[CommandState], _ error) {
	creation := lifecycle.CreationFrom(ctx)
	d, err := findDomain(ctx, creation.Host(), req.Inputs.DomainID)
	if err != nil {
		return none, err
	}
	j := newJob(d, lifecycle.NewToken(), "create", req.Inputs.Create, req.Inputs)
	if err := j.prepare(ctx); err != nil {
		return none, err
	}
	if err := creation.RecordIntent(ctx, &commandWork{Domain: d.ID(), Token: j.token, own: true}); err != nil {
		return none, err
	}
	return finishCreation(ctx, j)
}

func finishCreation(ctx context.Context, j job) (infer.CreateResponse[CommandState], error) {
	state := CommandState{CommandArgs: j.args, InGuest: InGuest{DomainName: j.domain.Name, Token: j.token}}
	result, err := j.finish(ctx)
	state.setOutput(ctx, result)
	return infer.CreateResponse[CommandState]{ID: j.domain.ID() + "/" + j.token, Output: state}, err
}

// Adopt takes the result of the command that an interrupted run started, if the guest still has that.
func (Command) Adopt(
	ctx context.Context, req infer.CreateRequest[spec.CommandArgs], left lifecycle.Leftover,
) (none infer.CreateResponse[CommandState], _ error) {
	work, isCommand := left.Work.(*commandWork)
	if !isCommand {
		return none, nil
	}
	d, err := fleet.Current(ctx).Domain(ctx, work.Domain)
	if err != nil {
		return none, host.IgnoreNotFound(err)
	}
	j := newJob(d, work.Token, "create", req.Inputs.Create, req.Inputs)
	if started, err := j.hasStarted(ctx); !started {
		return none, err
	}
	return finishCreation(ctx, j)
}

func (s *CommandState) setOutput(ctx context.Context, result Result) {
	text := func(name string, output []byte) string {
		valid := strings.ToValidUTF8(string(output), "\uFFFD")
		if valid != string(output) {
			infer.GetLogger(ctx).Warningf("%s is not UTF-8 text, so some bytes are replaced; have the command encode it with base64", name)
		}
		return strings.TrimSuffix(valid, "\n")
	}
	s.Stdout, s.Stderr = text("stdout", result.Stdout), text("stderr", result.Stderr)
}

// Read reports a command as deleted along with its domain.
func (Command) Read(ctx context.Context, req infer.ReadRequest[CommandState]) (read infer.ReadResponse[CommandState], _ error) {
	if req.State == nil {
		return read, errors.New("a Command cannot be imported; declare it with a create command that is safe to run again")
	}
	if _, err := fleet.Current(ctx).Domain(ctx, lifecycle.ParentOf(req.ID)); err != nil {
		return read, host.IgnoreNotFound(err)
	}
	return infer.ReadResponse[CommandState]{ID: req.ID, State: *req.State}, nil
}

// Update runs the update command, or else the create command, if an input has changed that either would see.
func (Command) Update(
	ctx context.Context, req infer.UpdateRequest[spec.CommandArgs, CommandState],
) (updated infer.UpdateResponse[CommandState], _ error) {
	updated.Output = req.State
	updated.Output.CommandArgs = req.Inputs
	if len(change.Between(req.State.CommandArgs, req.Inputs, req.Unknown).Only(change.Live)) == 0 {
		return updated, nil
	}
	if req.DryRun {
		updated.Unknown = field.Paths{"stdout", "stderr"}
		return updated, nil
	}
	d, err := findDomain(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID))
	if err != nil {
		return updated, err
	}
	input := "update"
	if req.Inputs.Update == "" {
		input = "create"
	}
	result, err := req.State.runAgain(ctx, d, input, cmp.Or(req.Inputs.Update, req.Inputs.Create), req.Inputs)
	updated.Output.Updates++
	updated.Output.setOutput(ctx, result)
	return updated, err
}

// Delete runs the delete command, if there is one and the VM is running.
func (Command) Delete(ctx context.Context, req infer.DeleteRequest[CommandState]) error {
	if req.State.Delete == "" {
		return nil
	}
	return deleteInGuest(ctx, fleet.Current(ctx).Host, req.ID, "the delete command is not run", func(d host.Domain) error {
		_, err := req.State.runAgain(ctx, d, "delete", req.State.Delete, req.State.CommandArgs)
		return err
	})
}

// runAgain runs a command that follows the one whose output the state has.
func (s CommandState) runAgain(
	ctx context.Context, d host.Domain, input string, command spec.CommandText, args spec.CommandArgs,
) (Result, error) {
	environment := map[string]string{}
	for name, output := range map[string]string{"PULUMI_COMMAND_STDOUT": s.Stdout, "PULUMI_COMMAND_STDERR": s.Stderr} {
		if len(output) <= spec.MaxCommandWord && !strings.Contains(output, "\x00") {
			environment[name] = output
		}
	}
	maps.Copy(environment, args.Environment)
	args.Environment = environment
	j := newJob(d, s.Token, input, command, args)
	j.turn = strconv.Itoa(s.Updates) + " " + strconv.FormatBool(input == "delete")
	if err := j.prepare(ctx); err != nil {
		return Result{}, err
	}
	return j.finish(ctx)
}

// commandWork is a create command that may have been started.
type commandWork struct {
	Domain string `json:"domain"`
	Token  string `json:"token"`

	// own is set in the process that started it, whose error says what became of it.
	own bool
}

func (*commandWork) Kind() string { return "command" }

func (w *commandWork) CreatedID() string { return w.Domain + "/" + w.Token }

// Undo stops the command if it still runs. What it has done cannot be undone, so that is reported.
func (w *commandWork) Undo(ctx context.Context, h *host.Host) error {
	if w.own {
		return nil
	}
	d, err := h.Domain(ctx, w.Domain)
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	infer.GetLogger(ctx).Warningf("%s", mayHaveRun("create", d))
	if why, err := whySilent(ctx, d); why == "" && err == nil {
		job{domain: d, token: w.Token}.stop(ctx)
	}
	return nil
}

func mayHaveRun(input string, d host.Domain) string {
	return fmt.Sprintf("an interrupted update started the %s command of a guest:Command in domain %q, and its result is lost; it may "+
		"have run in part or in full, and runs again if the program still asks for it", input, d.Name)
}
