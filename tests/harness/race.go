package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// DetectRaces makes a stack from NewStack run the plugin that was built with -race. A data race then fails the run in
// which it happened. That plugin is slower, so use it where the engine works on several resources at once.
func (s *Stack) DetectRaces() {
	s.T.Helper()
	const dir = "bin/race"
	require.FileExists(s.T, filepath.Join(s.Lab.Root, dir, "pulumi-resource-"+PackageName), "run the tests with `make e2e`")
	s.UsePlugin(dir)
	// By default, the detector sleeps for a second at exit.
	s.SetEnv("GORACE", fmt.Sprintf("atexit_sleep_ms=0 log_path='%s'", s.raceLog()))
}

// raceLog is the start of the name of each file of reports. The detector adds the process's ID.
func (s *Stack) raceLog() string { return filepath.Join(s.Dir, "race") }

// reportRaces fails the test for each new report, without stopping it. Any goroutine may call it.
func (s *Stack) reportRaces() {
	logs, err := filepath.Glob(s.raceLog() + ".*")
	assert.NoError(s.T, err)
	for _, log := range logs {
		report, err := os.ReadFile(log)
		assert.NoError(s.T, errors.Join(err, os.Remove(log)))
		s.T.Errorf("the plugin has a data race:\n%s", report)
	}
}
