package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optimport"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
)

// runTimeout limits one run. It outlasts the provider's default wait, so a stuck test shows the provider's own message.
const runTimeout = 12 * time.Minute

// Result is what one run of the engine did or planned. Its maps are keyed by the resource's name in the program.
type Result struct {
	// Ops holds "same", "create", "update", "replace", "delete" or "import". After a refresh it is "same",
	// "update" for drift, or "delete" for something that is gone.
	Ops map[string]string
	// Diffs maps each changed property path to "add", "update" or "delete", with "-replace" if it replaces.
	Diffs map[string]map[string]string
	// Outputs are as the engine displays them, so secrets are masked.
	Outputs map[string]Props
	// Steps lists the engine's steps in order, such as "delete-replaced vm".
	Steps    []string
	Warnings []string
	Errors   []string
	// StoppedPools is the warning that names them. It is not among Warnings, since any test on the lab may have one.
	StoppedPools string
	// Statuses are the status lines that resources showed while they worked.
	Statuses []string
	// Text is all that the CLI printed.
	Text string
	// Err is nil if the run succeeded.
	Err error

	errorsByURN map[string]string
}

// Changes returns Ops without the resources that stay the same.
func (r *Result) Changes() map[string]string {
	changes := map[string]string{}
	for name, op := range r.Ops {
		if op != string(apitype.OpSame) {
			changes[name] = op
		}
	}
	return changes
}

// FailedWith returns an error unless the run failed and its errors have the message, at most once for each resource.
// The rest of what the CLI prints does not count, since it repeats the inputs and the warnings.
func (r *Result) FailedWith(message string) error {
	switch {
	case message == "":
		return errors.New("name the failure that the test expects")
	case r.Err == nil:
		return fmt.Errorf("the run succeeded, but should have failed with %q", message)
	}
	reported := strings.Join(r.Errors, "\n")
	if reported == "" {
		reported = r.Err.Error() // An import has no events.
	}
	if !strings.Contains(reported, message) {
		return fmt.Errorf("the run should have failed with %q, not with: %s", message, reported)
	}
	for urn, text := range r.errorsByURN {
		if strings.Count(text, message) > 1 {
			return fmt.Errorf("%s reported %q more than once", urn, message)
		}
	}
	return nil
}

func (r *Result) record(event events.EngineEvent) {
	switch {
	case event.ResourcePreEvent != nil:
		r.recordStep(event.ResourcePreEvent.Metadata, true)
	case event.ResOutputsEvent != nil:
		r.recordStep(event.ResOutputsEvent.Metadata, false)
	case event.DiagnosticEvent != nil:
		message := strings.TrimSpace(event.DiagnosticEvent.Message)
		switch {
		case event.DiagnosticEvent.Ephemeral:
			r.Statuses = append(r.Statuses, message)
		case strings.Contains(message, "stopped pools cannot be searched"):
			r.StoppedPools = message
		case event.DiagnosticEvent.Severity == "warning":
			r.Warnings = append(r.Warnings, message)
		case event.DiagnosticEvent.Severity == "error":
			r.Errors = append(r.Errors, message)
			r.errorsByURN[event.DiagnosticEvent.URN] += message + "\n"
		}
	}
}

func (r *Result) recordStep(step apitype.StepEventMetadata, starting bool) {
	name := resource.URN(step.URN).Name()
	isDefaultProvider := step.Type == TypeToken("Provider") && strings.HasPrefix(name, "default")
	if isDefaultProvider || step.Type == string(resource.RootStackType) {
		return // The program does not declare these.
	}
	if step.Type == TypeToken("VirtualMachine") {
		return // It has the name of its Domain, and would hide that one's step.
	}
	if starting {
		r.Steps = append(r.Steps, string(step.Op)+" "+name)
	} else if step.New != nil {
		r.Outputs[name] = step.New.Outputs
	}
	r.Ops[name] = string(step.Op)
	if strings.Contains(string(step.Op), "replace") {
		r.Ops[name] = string(apitype.OpReplace)
	}
	for path, diff := range step.DetailedDiff {
		if r.Diffs[name] == nil {
			r.Diffs[name] = map[string]string{}
		}
		r.Diffs[name][path] = string(diff.Kind)
	}
}

// transcript collects the CLI's two output streams.
type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(data)
}

// Operation is one command of the engine, for Run or Succeeds.
type Operation func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error

// Run runs an operation and never stops the test, so any goroutine may call it. It does not use the test's context,
// which has ended by the time that the stack is destroyed.
func (s *Stack) Run(operate Operation) *Result {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(s.RunTimeout, runTimeout))
	defer cancel()
	r := &Result{
		Ops: map[string]string{}, Diffs: map[string]map[string]string{}, Outputs: map[string]Props{},
		errorsByURN: map[string]string{},
	}
	var output transcript
	stream := make(chan events.EngineEvent)
	done := make(chan error)
	go func() { done <- operate(ctx, stream, &output) }()

	// The stream is never closed if the CLI fails early, so the operation's end is what ends the loop.
	for incoming := stream; ; {
		select {
		case event, open := <-incoming:
			if !open {
				incoming = nil
			}
			r.record(event)
		case r.Err = <-done:
			r.Text = output.text.String()
			s.reportRaces()
			return r
		}
	}
}

// Succeeds is Run for an operation that must succeed.
func (s *Stack) Succeeds(operate Operation) *Result {
	s.T.Helper()
	r := s.Run(operate)
	require.NoError(s.T, r.Err)
	return r
}

func (s *Stack) fails(want string, operate Operation) *Result {
	s.T.Helper()
	r := s.Run(operate)
	require.NoError(s.T, r.FailedWith(want), r.Text)
	return r
}

// UpOperation is Up as an Operation.
func (s *Stack) UpOperation(options ...optup.Option) Operation {
	return func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.Engine.Up(ctx, append(options, optup.EventStreams(stream), optup.Color("never"),
			optup.ProgressStreams(output), optup.ErrorProgressStreams(output))...)
		return err
	}
}

func (s *Stack) preview(options []optpreview.Option) Operation {
	return func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.Engine.Preview(ctx, append(options, optpreview.EventStreams(stream), optpreview.Color("never"),
			optpreview.Diff(), optpreview.ProgressStreams(output), optpreview.ErrorProgressStreams(output))...)
		return err
	}
}

// RefreshOperation is Refresh as an Operation.
func (s *Stack) RefreshOperation(options ...optrefresh.Option) Operation {
	return func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.Engine.Refresh(ctx, append(options, optrefresh.EventStreams(stream), optrefresh.Color("never"),
			optrefresh.ProgressStreams(output), optrefresh.ErrorProgressStreams(output))...)
		return err
	}
}

// DestroyOperation is Destroy as an Operation.
func (s *Stack) DestroyOperation(options ...optdestroy.Option) Operation {
	return func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.Engine.Destroy(ctx, append(options, optdestroy.EventStreams(stream), optdestroy.Color("never"),
			optdestroy.ProgressStreams(output), optdestroy.ErrorProgressStreams(output))...)
		return err
	}
}

// Up runs `pulumi up --skip-preview`. Like the other operations, it fails the test if the run fails.
func (s *Stack) Up(options ...optup.Option) *Result {
	s.T.Helper()
	return s.Succeeds(s.UpOperation(options...))
}

// UpFails is Up for a run that must fail with the message want, as FailedWith judges it.
func (s *Stack) UpFails(want string, options ...optup.Option) *Result {
	s.T.Helper()
	return s.fails(want, s.UpOperation(options...))
}

// Preview runs `pulumi preview --diff`.
func (s *Stack) Preview(options ...optpreview.Option) *Result {
	s.T.Helper()
	return s.Succeeds(s.preview(options))
}

// PreviewFails is Preview for a run that must fail with the message want, as FailedWith judges it.
func (s *Stack) PreviewFails(want string, options ...optpreview.Option) *Result {
	s.T.Helper()
	return s.fails(want, s.preview(options))
}

// Refresh runs `pulumi refresh`.
func (s *Stack) Refresh() *Result {
	s.T.Helper()
	return s.Succeeds(s.RefreshOperation())
}

// RefreshFails is Refresh for a run that must fail with the message want, as FailedWith judges it.
func (s *Stack) RefreshFails(want string) *Result {
	s.T.Helper()
	return s.fails(want, s.RefreshOperation())
}

// Destroy runs `pulumi destroy`.
func (s *Stack) Destroy() *Result {
	s.T.Helper()
	return s.Succeeds(s.DestroyOperation())
}

// DestroyFails is Destroy for a run that must fail with the message want, as FailedWith judges it.
func (s *Stack) DestroyFails(want string) *Result {
	s.T.Helper()
	return s.fails(want, s.DestroyOperation())
}

// RequireNoDiff fails the test unless a preview is empty.
func (s *Stack) RequireNoDiff() {
	s.T.Helper()
	r := s.Preview()
	require.Empty(s.T, r.Changes(), "the preview should be empty:\n%s", r.Text)
}

// Existing names a libvirt object for Import.
type Existing struct{ Name, Kind, ID string }

// Import runs `pulumi import`, then declares each resource with the inputs that were read,
// as a user would by pasting the generated code. The result has only Text.
func (s *Stack) Import(objects ...Existing) *Result {
	s.T.Helper()
	r := s.Succeeds(s.importing(objects))
	for _, object := range objects {
		s.Set(object.Name, object.Kind, s.Inputs(object.Name))
	}
	return r
}

// ImportFails is Import for a run that must fail with the message want, as FailedWith judges it.
func (s *Stack) ImportFails(want string, objects ...Existing) *Result {
	s.T.Helper()
	return s.fails(want, s.importing(objects))
}

func (s *Stack) importing(objects []Existing) Operation {
	resources := make([]*optimport.ImportResource, len(objects))
	for i, object := range objects {
		resources[i] = &optimport.ImportResource{Name: object.Name, Type: TypeToken(object.Kind), ID: object.ID}
	}
	return func(ctx context.Context, _ chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.Engine.ImportResources(ctx, optimport.Resources(resources), optimport.Protect(false),
			optimport.GenerateCode(false), optimport.ProgressStreams(output), optimport.ErrorProgressStreams(output))
		return err
	}
}

// Invoker calls one of the provider's functions, such as "getHost".
type Invoker func(function string, args Props) (Props, error)

// PreviewInvokes previews a program that only calls functions.
func (s *Stack) PreviewInvokes(calls func(Invoker)) {
	s.T.Helper()
	original := s.Engine.Workspace().Program()
	defer s.Engine.Workspace().SetProgram(original)
	s.Engine.Workspace().SetProgram(func(ctx *pulumi.Context) error {
		calls(func(function string, args Props) (result Props, err error) {
			err = ctx.Invoke(TypeToken(function), args, &result)
			return result, err
		})
		return nil
	})
	s.Preview()
}
