package waiter

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Progress is how far a job has come, in bytes. Total is zero until the job knows it.
type Progress struct {
	Done, Total uint64
	Finished    bool
}

// Job is a copy that the hypervisor carries out by itself, and that may take hours.
type Job struct {
	// What names the job, as in `the copy of volume "data"`.
	What string
	// Look reports the progress, and fails if the job has failed.
	Look func(context.Context) (Progress, error)
	// Transient picks the errors of Look that the job may outlast, such as a lost connection.
	Transient func(error) bool
	// Status receives the status line.
	Status func(string)
}

const (
	// jobOutage is how long a job may be out of sight before the wait gives up.
	jobOutage = time.Minute
	// jobStatusEvery keeps a log without a terminal, which has a line for each status, short.
	jobStatusEvery = 2 * time.Second
)

// Follow waits until a job has finished, and shows its bytes, its rate and the time left. Only the context limits it,
// since no default would fit every disk. Ending the job after an error is left to the caller.
func Follow(ctx context.Context, job Job) error {
	started := time.Now()
	seenAt, shownAt, shown := started, time.Time{}, ""
	_, err := Wait(ctx, Spec[struct{}]{
		What: job.What, Pending: []string{"running"}, Target: []string{"finished"}, Timeout: math.MaxInt64, Status: job.Status,
		Hint:      "raise the resource's customTimeouts",
		Transient: func(err error) bool { return job.Transient(err) && time.Since(seenAt) < jobOutage },
		Look: func(ctx context.Context) (Observation[struct{}], error) {
			progress, err := job.Look(ctx)
			if err != nil || progress.Finished {
				return Observation[struct{}]{State: "finished"}, err
			}
			if seenAt = time.Now(); seenAt.Sub(shownAt) >= jobStatusEvery {
				shownAt, shown = seenAt, progress.describe(seenAt.Sub(started))
			}
			return Observation[struct{}]{State: "running", Detail: shown}, nil
		},
	})
	return err
}

// ShowProgress returns a function that gives status the line which Follow would, for a copy that this process makes itself.
func ShowProgress(what string, status func(string)) func(Progress) {
	started, shownAt := time.Now(), time.Now()
	return func(progress Progress) {
		if time.Since(shownAt) >= jobStatusEvery {
			shownAt = time.Now()
			status(fmt.Sprintf("waiting for %s: %s", what, progress.describe(time.Since(started))))
		}
	}
}

// describe returns a line such as "1.0 GiB of 4.0 GiB at 102.4 MiB/s, 30s left".
func (p Progress) describe(elapsed time.Duration) string {
	if p.Total == 0 {
		return "starting"
	}
	line := fmt.Sprintf("%s of %s", RoundedBytes(p.Done), RoundedBytes(p.Total))
	if p.Done == 0 || elapsed < time.Second {
		return line
	}
	rate := float64(p.Done) / elapsed.Seconds()
	left := time.Duration(math.Ceil(float64(p.Total-min(p.Done, p.Total))/rate)) * time.Second
	return fmt.Sprintf("%s at %s/s, %s left", line, RoundedBytes(uint64(rate)), left)
}

// RoundedBytes writes a number of bytes for people.
func RoundedBytes(bytes uint64) string {
	const mib, gib = 1 << 20, 1 << 30
	if bytes >= gib {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/gib)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/mib)
}
