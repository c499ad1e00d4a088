package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	// stallTimeout ends a request that delivers nothing. One that makes progress has no limit.
	stallTimeout = 2 * time.Minute
	retries      = 3
	firstBackoff = 250 * time.Millisecond
	maxRedirects = 10
)

var (
	errStalled = fmt.Errorf("the server sent nothing for %s", stallTimeout)
	errCutOff  = errors.New("the download was cut off")
)

// download reads a URL, and resumes a broken transfer if the server can prove that the file is the same.
type download struct {
	get  func(headers map[string]string) (*http.Response, error)
	body io.ReadCloser
	// version identifies the file in an If-Range header. It is empty if the transfer cannot be resumed.
	version string
	offset  int
	// failedResumes counts the attempts to resume since the last byte arrived.
	failedResumes int
}

func startDownload(ctx context.Context, location string) (*source, error) {
	d := &download{get: func(headers map[string]string) (*http.Response, error) { return get(ctx, location, headers) }}
	response, err := d.get(nil)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(refusedWith(response.StatusCode), response.Body.Close())
	}
	d.body = response.Body
	if response.Header.Get("Accept-Ranges") == "bytes" {
		// A weak tag does not promise the same bytes.
		d.version = response.Header.Get("ETag")
		if !strings.HasPrefix(d.version, `"`) {
			d.version = response.Header.Get("Last-Modified")
		}
	}
	return &source{ReadCloser: d, length: uint64(max(response.ContentLength, 0))}, nil
}

// refusedWith gives a status its standard text. The server's own may repeat the credentials.
func refusedWith(status int) error {
	return errors.New(strings.TrimSpace(fmt.Sprintf("the server answered %d %s", status, http.StatusText(status))))
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.offset += n
	if n > 0 {
		d.failedResumes = 0
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if d.resume() {
		return n, nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		// Not wrapped: io.ReadFull's callers take that error for a short last block.
		return n, errCutOff
	}
	return n, fmt.Errorf("%w: %w", errCutOff, err)
}

func (d *download) resume() bool {
	d.failedResumes++
	if d.version == "" || d.failedResumes > retries {
		return false
	}
	response, err := d.get(map[string]string{"Range": fmt.Sprintf("bytes=%d-", d.offset), "If-Range": d.version})
	if err != nil {
		return false
	}
	if response.StatusCode != http.StatusPartialContent || !reachesEnd(response.Header.Get("Content-Range"), d.offset) {
		_ = response.Body.Close()
		return false
	}
	_ = d.body.Close()
	d.body = response.Body
	return true
}

func reachesEnd(contentRange string, offset int) bool {
	var first, last, total int
	_, err := fmt.Sscanf(contentRange, "bytes %d-%d/%d", &first, &last, &total)
	return err == nil && first == offset && last == total-1
}

func (d *download) Close() error { return d.body.Close() }

func get(ctx context.Context, location string, headers map[string]string) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		cancel(nil)
		return nil, withoutURL(err)
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	// Left to itself the transport undoes gzip, and the checksum of a published .gz would never match.
	request.Header.Set("Accept-Encoding", "identity")

	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	response, err := newClient().Do(request)
	watchdog.Stop()
	if err != nil {
		cancel(nil)
		return nil, withoutURL(err)
	}
	response.Body = &watchedBody{body: response.Body, watchdog: watchdog, cancel: cancel}
	return response, nil
}

func newClient() *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.RetryMax, client.RetryWaitMin = retries, firstBackoff
	// The default logger and error handler both print the whole URL, with any token in it.
	client.Logger = nil
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.HTTPClient.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	client.HTTPClient.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		// It would show a token in the URL to the mirror.
		next.Header.Del("Referer")
		if len(earlier) > maxRedirects {
			return fmt.Errorf("stopped after %d redirects", maxRedirects)
		}
		return nil
	}
	return client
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
	return b.body.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
