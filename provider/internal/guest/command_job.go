package guest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/script"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// jobsDir holds each job's directory in the guest. It is in memory, so that a command's secrets never reach the guest's
// disk.
const jobsDir = "/run/pulumi-libvirt-native"

// job is one run of a Command's command. It lives in a directory in the guest, apart from the agent, which forgets a
// process when it restarts and cannot stop one.
type job struct {
	domain host.Domain
	// token is the resource's.
	token string
	// input names the input that holds the command: create, update or delete.
	input   string
	command spec.CommandText
	args    spec.CommandArgs
	// turn is the same for two tries of one update or deletion, and the guest records it when a try starts. A creation has
	// none, since the journal records that.
	turn string
}

func newJob(d host.Domain, token, input string, command spec.CommandText, args spec.CommandArgs) job {
	return job{domain: d, token: token, input: input, command: command, args: args}
}

func (j job) path(name string) string { return path.Join(jobsDir, j.token, name) }

// do runs one action of script.Command.
func (j job) do(ctx context.Context, action string, failed bool) (string, error) {
	marker := ""
	if j.turn != "" {
		marker = path.Join(recordsDir, "commands", j.token)
	}
	inputs := fmt.Appendf(nil, "%q %q %q %q %q %q", j.turn, j.command.Key(), j.args.Interpreter, j.args.Environment, j.args.Dir, j.args.Stdin)
	return runScript(ctx, j.domain, script.Command.With(script.Variables{
		"action": action, "dir": j.path(""), "inputs": digestOf(inputs), "marker": marker, "turn": j.turn,
		"limit": strconv.Itoa(spec.MaxCommandStream), "failed": script.Flag(failed),
	}))
}

// files returns what the job's directory needs, by name. A secret command is a file, since an argument would show in the
// guest's process list.
func (j job) files(secret bool) map[string]string {
	files, argv := map[string]string{}, j.args.Argv(j.command.Key())
	if inFile := j.args.ArgvForFile(j.path("command")); secret && inFile != nil {
		files["command"], argv = j.command.Key(), inFile
	}
	if j.args.Stdin != "" {
		files["stdin"] = j.args.Stdin
	}
	var exports []string
	for _, name := range slices.Sorted(maps.Keys(j.args.Environment)) {
		exports = append(exports, "export "+name+"="+script.Quote(j.args.Environment[name]))
	}
	for i, word := range argv {
		argv[i] = script.Quote(word)
	}
	files["run"] = script.Job(j.path(""), path.Join("/", string(j.args.Dir)), strings.Join(exports, "\n"), strings.Join(argv, " "))
	return files
}

// hasStarted reports whether the guest has this very job, running or ended.
func (j job) hasStarted(ctx context.Context) (started bool, _ error) {
	err := withAgent(ctx, j.domain, func() error {
		said, err := j.do(ctx, "prepare", false)
		started = said == "started"
		return err
	})
	return started, err
}

// prepare sends the job's input, unless an interrupted run has started it.
func (j job) prepare(ctx context.Context) error {
	logger, said := infer.GetLogger(ctx), ""
	err := withAgent(ctx, j.domain, func() (err error) {
		if said, err = j.do(ctx, "prepare", false); err != nil || said == "started" {
			return err
		}
		for name, content := range j.files(logger.IsSecret(string(j.command))) {
			if err := writeFile(ctx, j.domain, j.path(name), []byte(content), uploadStatus(ctx, len(content))); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err != nil && said != "":
		j.stop(ctx)
	case said == "repeated":
		logger.Warningf("%s", mayHaveRun(j.input, j.domain))
	}
	return err
}

// stop kills the job and removes its files, if the guest can be reached. It goes on after ctx has ended.
func (j job) stop(ctx context.Context) (stopped bool) {
	ctx, cancel := lifecycle.CleanupContext(ctx)
	defer cancel()
	_, err := j.do(ctx, "stop", false)
	return err == nil
}

// finish starts the job unless it has been, waits for it, and takes its result out of the guest.
func (j job) finish(ctx context.Context) (Result, error) {
	logger := infer.GetLogger(ctx)
	var end jobEnd
	err := withAgent(ctx, j.domain, func() (err error) {
		logger.InfoStatus("running the " + j.input + " command")
		end, err = j.await(ctx)
		return err
	})
	switch {
	case err == nil:
	case ctx.Err() != nil && j.stop(ctx):
		return Result{}, j.errorf("was stopped before its end (%w); the next update runs it again", stopCause(ctx))
	default:
		return Result{}, j.errorf("may have run in part or in full, or still be running: %w", err)
	}
	failure := end.failure()
	// What is left if this fails goes at the next run of the command, or at the next boot.
	_, _ = j.do(ctx, "clear", failure != nil)
	if failure != nil {
		logger.HideRunSecrets() // The command may print what another resource has put in the guest.
		return end.Result, j.errorf("%w", failure)
	}
	return end.Result, nil
}

func (j job) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: the command in domain %q %w", j.input, j.domain.Name, fmt.Errorf(format, args...))
}

func stopCause(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it timed out, as customTimeouts says: %w", ctx.Err())
	}
	return context.Cause(ctx)
}

// jobEnd is how a job ended.
type jobEnd struct {
	Result
	// how is the exit code, or one of the script's words for a job that has none.
	how                      string
	stdoutBytes, stderrBytes int
}

func (j job) await(ctx context.Context) (end jobEnd, _ error) {
	said, err := j.do(ctx, "run", false)
	if err != nil {
		return end, err
	}
	if _, err := fmt.Sscan(said, &end.how, &end.stdoutBytes, &end.stderrBytes); err != nil {
		return end, fmt.Errorf("read how it ended: %w", err)
	}
	if end.how == "0" && end.stdoutBytes > 0 {
		if end.Stdout, err = ReadFile(ctx, j.domain, j.path("stdout")); err != nil {
			return end, err
		}
	}
	if end.how != "overflowed" && end.stderrBytes > 0 {
		end.Stderr, err = ReadFile(ctx, j.domain, j.path("stderr"))
	}
	return end, err
}

// failure says what went wrong, or is nil. It never shows stdout, which the program may have made a secret.
func (e jobEnd) failure() error {
	said := "; it wrote nothing to stderr"
	if end := tail(e.Stderr); end != "" {
		said = ":\n" + end
	}
	switch e.how {
	case "0":
		return nil
	case "lost":
		return errors.New("was cut short by a restart of the guest, and the next update runs it again; to reboot from a command, " +
			"let it end first, as with `shutdown -r +1`")
	case "killed":
		return fmt.Errorf("was killed in the guest, or its /run is full%s", said)
	case "overflowed":
		return fmt.Errorf("was stopped for writing more than the limit of %d MiB to stdout or stderr; send its output to a file",
			spec.MaxCommandStream/spec.MiB)
	default:
		return fmt.Errorf("failed with exit code %s%s", e.how, said)
	}
}
