package infer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	"google.golang.org/protobuf/types/known/structpb"
)

// Run is what the engine says of the run that it configures the provider for.
type Run struct {
	// ProviderID is the ID of the provider resource. It is random, so it tells two stacks of the same name apart. An old
	// engine sends none.
	ProviderID string
	// ReportsEnd is set if the engine calls Cancel when the run ends. An older one just kills the plugin.
	ReportsEnd bool
}

// IsFirstPreview reports whether the run is a preview in which the provider resource has yet to be created.
func (r Run) IsFirstPreview() bool { return r.ProviderID == providers.UnknownID }

// RunObserver is an opened config that follows the engine's run.
type RunObserver interface {
	// BeginRun is called before any request.
	BeginRun(Run)
	// EndRun is called when the engine ends or cancels the run, which shows that it lived to record the answers that
	// it has had. It may be called again, for the answers since.
	EndRun(context.Context)
}

// endRunTimeout is less than the five seconds that the engine gives a plugin to answer Cancel, and again to exit.
const endRunTimeout = 4 * time.Second

func (s *Server) endRun() {
	if observer, ok := s.config.Load().value.(RunObserver); ok {
		ctx, cancel := context.WithTimeout(context.Background(), endRunTimeout)
		defer cancel()
		observer.EndRun(ctx)
	}
}

// canonicalInputs returns the same bytes for the same inputs. It leaves out a generated name, which differs each run.
func canonicalInputs(wire *structpb.Struct) ([]byte, error) {
	inputs, err := propertyrpc.Unmarshal(wire)
	if err != nil {
		return nil, fmt.Errorf("decode the engine's request: %w", err)
	}
	if isAutonamed(wire) {
		inputs = inputs.Set("name", property.New(""))
	}
	return json.Marshal(propertyrpc.Marshal(inputs).AsMap())
}
