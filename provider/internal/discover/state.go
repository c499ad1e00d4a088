package discover

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stack is what the state of the stack to import into says. The zero value is an empty stack.
type stack struct {
	// name is PROJECT/STACK.
	name string
	// names are those of all its resources.
	names []string
	// has holds its resources on the host, by ID.
	has map[string]existingResource
}

type existingResource struct {
	urn resource.URN
	// depth is the length of the longest chain of resources that it needs.
	depth int
}

// readStack reads what `pulumi stack export` has printed. PowerShell saves that as UTF-16.
func readStack(file, pkg, hostName string) (stack, error) {
	saved, err := os.Open(file)
	if err != nil {
		return stack{}, fmt.Errorf("--state: %w", err)
	}
	defer saved.Close()
	return parseStack(transform.NewReader(saved, unicode.BOMOverride(unicode.UTF8.NewDecoder())), pkg, hostName)
}

func parseStack(text io.Reader, pkg, hostName string) (stack, error) {
	const fix = "give a file that `pulumi stack export` has written"
	var exported struct{ Deployment *apitype.DeploymentV3 }
	if err := json.NewDecoder(text).Decode(&exported); err != nil {
		return stack{}, fmt.Errorf("--state: %w; %s", err, fix)
	}
	if exported.Deployment == nil {
		return stack{}, fmt.Errorf("--state: the file has no deployment; %s", fix)
	}
	s, depths := stack{has: map[string]existingResource{}}, map[resource.URN]int{}
	for _, r := range exported.Deployment.Resources { // A state lists each resource after those that it needs.
		if !r.URN.IsValid() {
			return stack{}, fmt.Errorf("--state: %q is no URN; %s", r.URN, fix)
		}
		provider, _ := providers.ParseReference(r.Provider) // A component has none.
		depths[r.URN] = 0
		for _, needed := range append(r.Dependencies, r.Parent, provider.URN()) {
			if depth, listed := depths[needed]; listed {
				depths[r.URN] = max(depths[r.URN], depth+1)
			}
		}
		s.name, s.names = fmt.Sprintf("%s/%s", r.URN.Project(), r.URN.Stack()), append(s.names, r.URN.Name())
		if on, _ := r.Outputs["host"].(string); on == hostName && strings.HasPrefix(string(r.Type), pkg+":") && !r.External && !r.Delete {
			s.has[string(r.ID)] = existingResource{urn: r.URN, depth: depths[r.URN]}
		}
	}
	return s, nil
}
