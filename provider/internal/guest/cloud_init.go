package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// These are links that cloud-init makes anew in each boot. Their targets under /var/lib outlive a boot, so are never read.
const (
	cloudInitStatus = "/run/cloud-init/status.json"
	cloudInitResult = "/run/cloud-init/result.json"
	// cloudInitEnabled is made by systemd before any service starts, if cloud-init is to run.
	cloudInitEnabled = "/run/cloud-init/enabled"
)

// cloudInitPoll is the pause between two looks. It is long, because each costs the guest time that cloud-init needs.
const cloudInitPoll = 2 * time.Second

// CloudInitWatch follows cloud-init through one wait. It reads files, since `cloud-init status` takes seconds to start.
type CloudInitWatch struct {
	domain host.Domain
	next   time.Time
	// ended is whether the last look found a result. User data that asks for a reboot gets it just after the result is
	// written, so a result counts only at the second look.
	ended bool
}

// WatchCloudInit begins to follow cloud-init in a domain. It makes no call.
func WatchCloudInit(domain host.Domain) *CloudInitWatch { return &CloudInitWatch{domain: domain} }

// Pause returns when the guest may be asked again.
func (w *CloudInitWatch) Pause(ctx context.Context) error { return pause(ctx, time.Until(w.next)) }

// Look says what is still awaited, or nothing once cloud-init has succeeded.
func (w *CloudInitWatch) Look(ctx context.Context, agentUp bool) (awaited string, err error) {
	endedBefore := w.ended
	w.ended = false
	if !agentUp {
		return "cloud-init cannot be asked without the agent", nil
	}
	progress, err := readCloudInit(func(path string) ([]byte, error) { return ReadFile(ctx, w.domain, path) })
	w.next = time.Now().Add(cloudInitPoll)
	switch {
	case errors.Is(err, host.ErrGuestForbids):
		return "", fmt.Errorf("waitFor.cloudInit: the guest agent may not read cloud-init's status: %w; or remove waitFor.cloudInit", err)
	case host.IsRefusal(err): // The agent or the guest may be restarting.
		return fmt.Sprintf("cloud-init cannot be asked (%v)", err), nil
	case err != nil:
		return "", fmt.Errorf("waitFor.cloudInit: %w", err)
	case progress.awaited != "":
		return progress.awaited, nil
	}
	w.ended = true
	if !endedBefore {
		return "cloud-init has just finished", nil
	}
	if w.guestIsStopping(ctx) {
		return "the guest is shutting down or rebooting after cloud-init", nil
	}
	infer.GetLogger(ctx).HideRunSecrets() // cloud-init's errors may quote the seed, which is another resource.
	return "", progress.failure()
}

// guestIsStopping reports whether the guest is shutting down or rebooting. It is false for a guest that cannot tell,
// such as one without systemd.
func (w *CloudInitWatch) guestIsStopping(ctx context.Context) bool {
	result, err := Run(ctx, w.domain, []string{"systemctl", "is-system-running"}, nil)
	return errors.Is(err, host.ErrNoAgent) || strings.TrimSpace(string(result.Stdout)) == "stopping"
}

// cloudInitProgress is how far cloud-init is in this boot.
type cloudInitProgress struct {
	awaited string // empty once it has finished
	errors  []string
}

func (p cloudInitProgress) failure() error {
	if len(p.errors) == 0 {
		return nil
	}
	return fmt.Errorf("cloud-init failed: %s; see /var/log/cloud-init-output.log in the guest, then correct the user data, "+
		"or mend the guest and reboot it, or remove waitFor.cloudInit", strings.Join(p.errors, "; "))
}

type guestReader func(path string) ([]byte, error)

// readCloudInit finds how far cloud-init is. It reads the status before the result, because a stage that is run again
// leaves the old result in place meanwhile.
func readCloudInit(read guestReader) (cloudInitProgress, error) {
	status, err := readCloudInitReport(read, cloudInitStatus)
	switch {
	case errors.Is(err, host.ErrNotInGuest):
		return cloudInitProgress{awaited: "cloud-init has not started"}, whyCloudInitCannotStart(read)
	case err != nil:
		return cloudInitProgress{}, err
	case status.Stage != "":
		return cloudInitProgress{awaited: "cloud-init is in its stage " + status.Stage}, nil
	}
	result, err := readCloudInitReport(read, cloudInitResult)
	if errors.Is(err, host.ErrNotInGuest) {
		return cloudInitProgress{awaited: "cloud-init is between two stages"}, nil
	}
	return cloudInitProgress{errors: result.Errors}, err
}

// cloudInitReport is status.json, which has the stage, or result.json, which has the errors of all stages.
// cloud-init replaces both atomically.
type cloudInitReport struct {
	Stage  string
	Errors []string
	// Init is the stage that makes accounts, runs boothooks and grows the root file system.
	Init struct{ Finished *float64 }
}

func readCloudInitReport(read guestReader, path string) (cloudInitReport, error) {
	content, err := read(path)
	if err != nil {
		return cloudInitReport{}, err
	}
	var file struct{ V1 *cloudInitReport }
	if err := json.Unmarshal(content, &file); err != nil || file.V1 == nil {
		return cloudInitReport{}, fmt.Errorf("%s in the guest is not in cloud-init's v1 format; remove waitFor.cloudInit", path)
	}
	return *file.V1, nil
}

const noDatasource = "is disabled for this boot, usually because it found no datasource; set cloudInit to a CloudInitDisk's id"

// cloudInitBlocks are the signs that cloud-init will not run. The first that holds is reported.
var cloudInitBlocks = []struct {
	path   string
	holds  func(exists bool, words []string) bool
	reason string
}{
	{
		path: "/etc/cloud/cloud.cfg", holds: func(exists bool, _ []string) bool { return !exists },
		reason: "is not installed, as the guest has no /etc/cloud/cloud.cfg; use an image that has it",
	},
	{
		path: "/etc/cloud/cloud-init.disabled", holds: func(exists bool, _ []string) bool { return exists },
		reason: "is disabled by /etc/cloud/cloud-init.disabled; delete that and reboot the guest",
	},
	{
		path: "/proc/cmdline", holds: func(_ bool, words []string) bool { return slices.Contains(words, "cloud-init=disabled") },
		reason: "is disabled by the kernel argument cloud-init=disabled; boot without that",
	},
	{path: "/run/cloud-init/disabled", holds: func(exists bool, _ []string) bool { return exists }, reason: noDatasource},
	{
		path: "/run/cloud-init/.ds-identify.result", holds: func(_ bool, words []string) bool { return slices.Contains(words, "1") },
		reason: noDatasource,
	},
}

func whyCloudInitCannotStart(read guestReader) error {
	for _, block := range cloudInitBlocks {
		content, err := read(block.path)
		if err != nil && !errors.Is(err, host.ErrNotInGuest) {
			return err
		}
		if block.holds(err == nil, strings.Fields(string(content))) {
			return fmt.Errorf("cloud-init %s, or remove waitFor.cloudInit", block.reason)
		}
	}
	return nil
}

// awaitInitStage waits while cloud-init has yet to make the accounts and to prepare the disks. It does not wait for the
// user's own commands, nor in a guest that has no cloud-init or does not show it.
func awaitInitStage(ctx context.Context, d host.Domain) error {
	read := func(path string) ([]byte, error) { return ReadFile(ctx, d, path) }
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What:    fmt.Sprintf("cloud-init in domain %q", d.Name),
		Pending: []string{"its init stage has not ended"}, Target: []string{"done"},
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			if awaited, err := initStageAwaited(read); !awaited {
				return waiter.Observation[struct{}]{State: "done"}, err
			}
			return waiter.Observation[struct{}]{State: "its init stage has not ended"}, pause(ctx, cloudInitPoll)
		},
		Status: infer.GetLogger(ctx).InfoStatus, Hint: "see /var/log/cloud-init.log in the guest",
	})
	return err
}

func initStageAwaited(read guestReader) (bool, error) {
	status, err := readCloudInitReport(read, cloudInitStatus)
	if errors.Is(err, host.ErrNotInGuest) {
		_, err = read(cloudInitEnabled)
	}
	if wasInterrupted(err) {
		return false, err
	}
	return err == nil && status.Init.Finished == nil, nil
}
