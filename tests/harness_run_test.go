package tests

import (
	"context"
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
	"github.com/stretchr/testify/require"
)

// runTimeout outlasts the provider's default wait, so a stuck test shows the provider's own message.
const runTimeout = 12 * time.Minute

// result is what one run of the engine did or planned. Its maps are keyed by the resource's name in the program.
type result struct {
	// Ops holds "same", "create", "update", "replace", "delete" or "import". After a refresh it is "same",
	// "update" for drift, or "delete" for something that is gone.
	Ops map[string]string
	// Diffs maps each changed property path to "add", "update" or "delete", with "-replace" if it replaces.
	Diffs map[string]map[string]string
	// Outputs are as the engine displays them, so secrets are masked.
	Outputs map[string]props
	// Steps lists the engine's steps in order, such as "delete-replaced vm".
	Steps    []string
	Warnings []string
	Errors   []string
	// Statuses are the status lines that resources showed while they worked.
	Statuses []string
	// Text is all that the CLI printed.
	Text string

	err error
}

// Changes returns Ops without the resources that stay the same.
func (r *result) Changes() map[string]string {
	changes := map[string]string{}
	for name, op := range r.Ops {
		if op != string(apitype.OpSame) {
			changes[name] = op
		}
	}
	return changes
}

func (r *result) record(event events.EngineEvent) {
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
		case event.DiagnosticEvent.Severity == "warning":
			r.Warnings = append(r.Warnings, message)
		case event.DiagnosticEvent.Severity == "error":
			r.Errors = append(r.Errors, message)
		}
	}
}

func (r *result) recordStep(step apitype.StepEventMetadata, starting bool) {
	name := resource.URN(step.URN).Name()
	isDefaultProvider := step.Type == typeToken("Provider") && strings.HasPrefix(name, "default")
	if isDefaultProvider || step.Type == string(resource.RootStackType) {
		return // The program does not declare these.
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

type operation func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error

// run does not use the test's context, which has ended by the time that the stack is destroyed.
func (s *stack) run(operate operation) *result {
	ctx, cancel := context.WithTimeout(context.Background(), runTimeout)
	defer cancel()
	r := &result{Ops: map[string]string{}, Diffs: map[string]map[string]string{}, Outputs: map[string]props{}}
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
		case r.err = <-done:
			r.Text = output.text.String()
			return r
		}
	}
}

func (s *stack) succeeds(operate operation) *result {
	s.t.Helper()
	r := s.run(operate)
	require.NoError(s.t, r.err)
	return r
}

func (s *stack) fails(operate operation) *result {
	s.t.Helper()
	r := s.run(operate)
	require.Error(s.t, r.err, "the run should have failed:\n%s", r.Text)
	return r
}

func (s *stack) up(options []optup.Option) operation {
	return func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.engine.Up(ctx, append(options, optup.EventStreams(stream), optup.Color("never"),
			optup.ProgressStreams(output), optup.ErrorProgressStreams(output))...)
		return err
	}
}

func (s *stack) preview(options []optpreview.Option) operation {
	return func(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.engine.Preview(ctx, append(options, optpreview.EventStreams(stream), optpreview.Color("never"),
			optpreview.Diff(), optpreview.ProgressStreams(output), optpreview.ErrorProgressStreams(output))...)
		return err
	}
}

func (s *stack) refresh(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
	_, err := s.engine.Refresh(ctx, optrefresh.EventStreams(stream), optrefresh.Color("never"),
		optrefresh.ProgressStreams(output), optrefresh.ErrorProgressStreams(output))
	return err
}

func (s *stack) destroy(ctx context.Context, stream chan<- events.EngineEvent, output io.Writer) error {
	_, err := s.engine.Destroy(ctx, optdestroy.EventStreams(stream), optdestroy.Color("never"),
		optdestroy.ProgressStreams(output), optdestroy.ErrorProgressStreams(output))
	return err
}

// Up runs `pulumi up --skip-preview`. Like the other operations it fails the test if the run fails,
// and its twin fails the test if the run succeeds.
func (s *stack) Up(options ...optup.Option) *result {
	s.t.Helper()
	return s.succeeds(s.up(options))
}

func (s *stack) UpFails(options ...optup.Option) *result {
	s.t.Helper()
	return s.fails(s.up(options))
}

func (s *stack) Preview(options ...optpreview.Option) *result {
	s.t.Helper()
	return s.succeeds(s.preview(options))
}

func (s *stack) PreviewFails(options ...optpreview.Option) *result {
	s.t.Helper()
	return s.fails(s.preview(options))
}

func (s *stack) Refresh() *result {
	s.t.Helper()
	return s.succeeds(s.refresh)
}

func (s *stack) RefreshFails() *result {
	s.t.Helper()
	return s.fails(s.refresh)
}

func (s *stack) Destroy() *result {
	s.t.Helper()
	return s.succeeds(s.destroy)
}

func (s *stack) DestroyFails() *result {
	s.t.Helper()
	return s.fails(s.destroy)
}

// RequireNoDiff fails the test unless a preview is empty.
func (s *stack) RequireNoDiff() {
	s.t.Helper()
	r := s.Preview()
	require.Empty(s.t, r.Changes(), "the preview should be empty:\n%s", r.Text)
}

// existing names a libvirt object for Import.
type existing struct{ name, kind, id string }

// Import runs `pulumi import`, then declares each resource with the inputs that were read,
// as a user would by pasting the generated code. The result has only Text.
func (s *stack) Import(objects ...existing) *result {
	s.t.Helper()
	r := s.succeeds(s.importing(objects))
	for _, object := range objects {
		s.Set(object.name, object.kind, s.Inputs(object.name))
	}
	return r
}

func (s *stack) ImportFails(objects ...existing) *result {
	s.t.Helper()
	return s.fails(s.importing(objects))
}

func (s *stack) importing(objects []existing) operation {
	resources := make([]*optimport.ImportResource, len(objects))
	for i, object := range objects {
		resources[i] = &optimport.ImportResource{Name: object.name, Type: typeToken(object.kind), ID: object.id}
	}
	return func(ctx context.Context, _ chan<- events.EngineEvent, output io.Writer) error {
		_, err := s.engine.ImportResources(ctx, optimport.Resources(resources), optimport.Protect(false),
			optimport.GenerateCode(false), optimport.ProgressStreams(output), optimport.ErrorProgressStreams(output))
		return err
	}
}
