package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	// stallTimeout ends a download that delivers nothing. One that makes progress has no limit.
	stallTimeout = 2 * time.Minute
	retries      = 3
	firstBackoff = 250 * time.Millisecond
)

var errStalled = fmt.Errorf("the server sent nothing for %s", stallTimeout)

// CheckLocation reports whether location has the form of a local path or an HTTP(S) URL. It opens nothing.
func CheckLocation(location string) error {
	_, _, err := parseLocation(location)
	return err
}

// Redact returns location without the parts of a URL that may hold credentials.
func Redact(location string) string {
	if !strings.Contains(location, "://") {
		return location
	}
	parsed, err := url.Parse(location)
	if err != nil {
		return "the URL"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// parseLocation returns the local path, or reports that location is remote.
func parseLocation(location string) (path string, remote bool, err error) {
	if strings.TrimSpace(location) == "" {
		return "", false, errors.New("it is empty; give an http(s) URL or a local path")
	}
	if !strings.Contains(location, "://") {
		return location, false, nil
	}
	parsed, err := url.Parse(location)
	if err != nil {
		return "", false, fmt.Errorf("it is not a valid URL: %w", withoutURL(err))
	}
	switch parsed.Scheme {
	case "http", "https":
		if parsed.Hostname() == "" {
			return "", false, errors.New("the URL names no host")
		}
		return "", true, nil
	case "file":
		if parsed.Host != "" && parsed.Host != "localhost" {
			return "", false, errors.New("a file URL takes an absolute path, as in file:///images/disk.qcow2")
		}
		return parsed.Path, false, nil
	default:
		return "", false, fmt.Errorf("%s URLs are not supported; give an http(s) URL or a local path", parsed.Scheme)
	}
}

func fetch(ctx context.Context, location string) (io.ReadCloser, error) {
	path, remote, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	if remote {
		body, err := download(ctx, location)
		if err != nil {
			return nil, fmt.Errorf("download %s: %w", Redact(location), withoutURL(err))
		}
		return body, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w (a path is read on the machine that runs Pulumi; "+
			"use cloneOf for an image that is on the hypervisor)", err)
	}
	return file, nil
}

func download(ctx context.Context, location string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	// Left to itself the transport undoes gzip, and the checksum of a published .gz would never match.
	request.Header.Set("Accept-Encoding", "identity")
	request.Close = true

	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	response, err := newClient().Do(request) //nolint:bodyclose // watchedBody closes it.
	watchdog.Stop()
	if err != nil {
		cancel(nil)
		return nil, err
	}
	body := &watchedBody{body: response.Body, watchdog: watchdog, cancel: cancel}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the server answered %s", response.Status), body.Close())
	}
	return body, nil
}

func newClient() *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.RetryMax, client.RetryWaitMin = retries, firstBackoff
	// The default logger and error handler both print the whole URL, with any token in it.
	client.Logger = nil
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	return client
}

// withoutURL drops the copy of the URL that net/url and net/http put in their errors.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}

// watchedBody fails a read that stalls. Time spent between reads, on a slow hypervisor, does not count.
type watchedBody struct {
	body     io.ReadCloser
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(stallTimeout)
	defer b.watchdog.Stop()
	n, err := b.body.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		// Not wrapped: io.ReadFull's callers take that error for a short last block.
		return n, errors.New("the download was cut off")
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
