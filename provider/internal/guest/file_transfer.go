package guest

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/script"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// recordsDir is where the resources keep what must outlast a boot of the guest.
const recordsDir = "/var/lib/pulumi-libvirt-native"

// guestFile is a File in its guest.
type guestFile struct {
	domain host.Domain
	args   spec.FileArgs
	token  string
	// imported is set if the file that is there now is the resource's own, and so need not be kept aside.
	imported bool
}

// stage returns the directory that the new content is uploaded to. It is beside the file, because only a rename within one
// file system is atomic.
func (f guestFile) stage() string {
	return path.Join(path.Dir(string(f.args.Path)), ".pulumi-"+digestOf([]byte(f.args.Path))[:32])
}

func (f guestFile) isSecret(ctx context.Context) bool {
	content := cmp.Or(f.args.Content, f.args.ContentBase64)
	return content != nil && infer.GetLogger(ctx).IsSecret(*content)
}

// do runs one action of script.File.
func (f guestFile) do(ctx context.Context, action, digest string) (string, error) {
	newMode := "0644"
	if f.isSecret(ctx) {
		newMode = "0600"
	}
	return runScript(ctx, f.domain, script.File.With(script.Variables{
		"action": action, "path": string(f.args.Path), "stage": f.stage(), "records": path.Join(recordsDir, "files"), "token": f.token,
		"imported": script.Flag(f.imported), "sha256": digest, "mode": string(f.args.Mode), "owner": string(f.args.Owner), "new_mode": newMode,
	}))
}

// warnOf shows what the script found when it put the file in place.
func (f guestFile) warnOf(ctx context.Context, said string) {
	logger := infer.GetLogger(ctx)
	if _, original, kept := strings.Cut(said, "kept "); kept {
		logger.Warningf("%s was there already; the guest keeps it as %s, and gets it back when this resource is deleted", f.args.Path, original)
	}
	if strings.HasPrefix(said, "public") && f.args.Mode == "" && f.isSecret(ctx) {
		logger.Warningf("mode: %s keeps a mode that lets every user in the guest read its secret content; set mode, as in \"0600\"", f.args.Path)
	}
}

// write puts the file in place, and returns its digest.
func (f guestFile) write(ctx context.Context) (string, error) {
	content, err := f.args.Bytes()
	if err != nil {
		return "", fmt.Errorf("contentBase64: %w", err)
	}
	digest, staged := digestOf(content), false
	err = withAgent(ctx, f.domain, func() error {
		if _, err := f.do(ctx, "stage", digest); err != nil {
			return err
		}
		staged = true
		if err := writeFile(ctx, f.domain, f.stage()+"/new", content, uploadStatus(ctx, len(content))); err != nil {
			return err
		}
		said, err := f.do(ctx, "commit", digest)
		f.warnOf(ctx, said)
		return err
	})
	if err == nil {
		return digest, nil
	}
	if staged {
		cleanup, cancel := lifecycle.CleanupContext(ctx)
		defer cancel()
		_, _ = f.do(cleanup, "abandon", "") // Otherwise the next try removes it.
	}
	return "", fmt.Errorf("write %s: %w", f.args.Path, err)
}

// uploadStatus returns a function that shows how far a long upload is.
func uploadStatus(ctx context.Context, total int) func(sent int) {
	const interval = 5 * time.Second // Without a terminal, every status is a line of the log.
	shownAt := time.Now()
	return func(sent int) {
		if time.Since(shownAt) >= interval {
			shownAt = time.Now()
			infer.GetLogger(ctx).Progress("uploading: %d of %d KiB", sent/spec.KiB, total/spec.KiB)
		}
	}
}

// foundFile is a file as the guest has it. One that does not exist has no digest.
type foundFile struct{ sha256, mode, uid, gid, user, group string }

func (f guestFile) describe(ctx context.Context) (found foundFile, _ error) {
	said, err := f.do(ctx, "describe", "")
	if err != nil || said == "" {
		return found, err
	}
	if _, err := fmt.Sscan(said, &found.sha256, &found.mode, &found.uid, &found.gid, &found.user, &found.group); err != nil {
		return found, fmt.Errorf("read what domain %q says of %s: %w", f.domain.Name, f.args.Path, err)
	}
	return found, nil
}

// correct returns the state with what differs in the guest. A mode or an owner that the program omits is no drift.
func (f foundFile) correct(state FileState) FileState {
	if f.sha256 != state.SHA256 {
		state.SHA256, state.Content, state.ContentBase64 = f.sha256, nil, nil
	}
	if state.Mode != "" {
		state.Mode = spec.GuestMode(fmt.Sprintf("0%03s", f.mode))
	}
	user, group, hasGroup := strings.Cut(string(state.Owner), ":")
	sameUser, sameGroup := user == f.user || user == f.uid, !hasGroup || group == f.group || group == f.gid
	if state.Owner != "" && (!sameUser || !sameGroup) {
		state.Owner = spec.GuestOwner(f.uid + ":" + f.gid)
	}
	return state
}
