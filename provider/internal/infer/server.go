package infer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// Provider is everything that a plugin serves.
type Provider struct {
	Name       string
	Version    semver.Version
	Schema     string // as generated: the descriptions come from doc comments, which a binary does not have
	Config     InferredConfig
	Resources  []InferredResource
	Components []InferredComponent
	Functions  []InferredFunction
}

// Server speaks Pulumi's provider protocol. It is written against gRPC because the SDK's own adapter drops
// detailed diffs.
type Server struct {
	pulumirpc.UnimplementedResourceProviderServer
	provider Provider
	engine   Engine
	config   atomic.Pointer[configured]
	running  context.Context // ends when the engine cancels
	cancel   context.CancelFunc
	// reportsEnd is Run.ReportsEnd, from the handshake.
	reportsEnd atomic.Bool
	lateChecks lateChecks
	// engineAddress is Origin.Engine, from the handshake.
	engineAddress atomic.Value
}

// configured is what Configure leaves for every later request.
type configured struct {
	value           any
	secrets, public []string
}

// NewServer serves a provider to one engine.
func NewServer(provider Provider, engine Engine) *Server {
	running, cancel := context.WithCancel(context.Background())
	s := &Server{provider: provider, engine: engine, running: running, cancel: cancel}
	s.config.Store(&configured{})
	return s
}

// Close releases what the config holds.
func (s *Server) Close() error {
	if s.running.Err() != nil {
		s.endRun()
	}
	s.cancel()
	if closer, ok := s.config.Load().value.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// serve runs one request with its config, logger, timeout and cancellation. A panic fails that request alone,
// because a dead plugin would lose every other operation in flight.
func serve[R any](
	ctx context.Context, s *Server, urn string, seconds float64, handle func(context.Context) (R, error),
) (response R, err error) {
	config := s.config.Load()
	logger := &Logger{engine: s.engine, urn: resource.URN(urn), secrets: slices.Clone(config.secrets), public: slices.Clone(config.public)}
	defer logger.clearStatus()
	ctx = WithConfig(context.WithValue(ctx, loggerKey{}, logger), config.value)
	ctx = waiter.WithStatus(ctx, logger.InfoStatus)
	if !s.reportsEnd.Load() { // The same flag of the handshake says whether Check gets the state.
		ctx = context.WithValue(ctx, lateChecksKey{}, &s.lateChecks)
	}
	engine, _ := s.engineAddress.Load().(string)
	ctx, cancel := context.WithCancel(context.WithValue(ctx, originKey{}, Origin{URN: urn, Engine: engine}))
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	if s.running.Err() != nil {
		cancel() // AfterFunc runs in a goroutine, which would give the request time to begin.
	}
	if seconds > 0 {
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
		defer cancel()
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in the provider, please report it: %v\n%s", cause, debug.Stack())
		}
		if status := new(statusError); errors.As(err, status) {
			err = status.error
		} else if err != nil {
			err = errors.New(logger.redact(err.Error()))
		}
	}()
	return handle(ctx)
}

type resourceRequest interface{ GetUrn() string }

func dispatch[Q resourceRequest, R any](
	ctx context.Context, s *Server, req Q, seconds float64, method func(lifecycle, context.Context, Q) (R, error),
) (R, error) {
	return serve(ctx, s, req.GetUrn(), seconds, func(ctx context.Context) (none R, _ error) {
		token := string(resource.URN(req.GetUrn()).Type())
		for _, r := range s.provider.Resources {
			if s.provider.Name+":"+r.Token == token {
				return method(r.lifecycle, ctx, req)
			}
		}
		return none, s.unknownToken(token)
	})
}

func (s *Server) unknownToken(token string) error {
	return fmt.Errorf("version %s of the provider has no %s; install the version that matches the SDK", s.provider.Version, token)
}

// Check validates a resource's inputs, and fills in their defaults and name.
func (s *Server) Check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return dispatch(ctx, s, req, 0, lifecycle.check)
}

// Diff compares a resource's state with new inputs.
func (s *Server) Diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return dispatch(ctx, s, req, 0, lifecycle.diff)
}

// Create creates a resource. In a preview it only predicts the outputs.
func (s *Server) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	return dispatch(ctx, s, req, req.Timeout, lifecycle.create)
}

// Read refreshes or imports a resource.
func (s *Server) Read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	return dispatch(ctx, s, req, req.Timeout, lifecycle.read)
}

// Update updates a resource in place, or previews that.
func (s *Server) Update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	return dispatch(ctx, s, req, req.Timeout, lifecycle.update)
}

// Delete deletes a resource.
func (s *Server) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return dispatch(ctx, s, req, req.Timeout, lifecycle.delete)
}

// Cancel ends every operation in flight. Each still answers, with its partial state.
func (s *Server) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	s.cancel()
	s.endRun()
	return &emptypb.Empty{}, nil
}

// Handshake tells the engine that the provider takes secrets and autonaming options.
func (s *Server) Handshake(_ context.Context, req *pulumirpc.ProviderHandshakeRequest) (*pulumirpc.ProviderHandshakeResponse, error) {
	// No flag says that the engine calls Cancel at the end of a run, but every engine that has this later one does.
	s.reportsEnd.Store(req.GetSendsOldOutputsToCheck())
	s.engineAddress.Store(req.GetEngineAddress())
	return &pulumirpc.ProviderHandshakeResponse{AcceptSecrets: true, SupportsAutonamingConfiguration: true}, nil
}

// GetPluginInfo returns the provider's version.
func (s *Server) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: s.provider.Version.String()}, nil
}

// GetSchema returns the generated schema.
func (s *Server) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	return &pulumirpc.GetSchemaResponse{Schema: s.provider.Schema}, nil
}

// CheckConfig validates the provider's config. It returns the values unchanged, since they arrive without their secret
// marks, which the engine puts back.
func (s *Server) CheckConfig(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return serve(ctx, s, req.Urn, 0, func(ctx context.Context) (*pulumirpc.CheckResponse, error) {
		settings, failures, err := s.provider.Config.decode(ctx, req.News)
		if err != nil {
			return nil, err
		}
		checked, err := withNestedSecrets(req.News, settings)
		return &pulumirpc.CheckResponse{Inputs: checked, Failures: checkFailures(ctx, failures)}, err
	})
}

// DiffConfig leaves the comparison to the engine, which updates a provider whose config differs and never replaces
// it. Replacing a provider would replace every resource that it manages.
func (s *Server) DiffConfig(context.Context, *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_UNKNOWN}, nil
}

// Configure decodes the provider's config, and keeps it for all later requests.
func (s *Server) Configure(ctx context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return serve(ctx, s, "", 0, func(ctx context.Context) (*pulumirpc.ConfigureResponse, error) {
		config, failures, err := s.provider.Config.decode(ctx, req.Args)
		if err = errors.Join(err, failuresError(failures)); err != nil {
			return nil, err
		}
		if config, err = s.provider.Config.open(config); err != nil {
			return nil, err
		}
		if observer, ok := config.(RunObserver); ok {
			observer.BeginRun(Run{ProviderID: req.GetId(), ReportsEnd: s.reportsEnd.Load()})
		}
		s.config.Store(&configured{value: config, secrets: GetLogger(ctx).secrets, public: GetLogger(ctx).public})
		return &pulumirpc.ConfigureResponse{AcceptSecrets: true, SupportsPreview: true, SupportsAutonamingConfiguration: true}, nil
	})
}
