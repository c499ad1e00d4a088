package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
)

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

// source is an image as it is published.
type source struct {
	io.ReadCloser

	// length is zero when the source does not tell it.
	length, read uint64
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	s.read += uint64(n)
	return n, err
}

func fetch(ctx context.Context, location string) (*source, error) {
	path, remote, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	if remote {
		body, err := startDownload(ctx, location)
		if err != nil {
			return nil, fmt.Errorf("download %s: %w", Redact(location), err)
		}
		return body, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w (a path is read on the machine that runs Pulumi; "+
			"use cloneOf for an image that is on the hypervisor)", err)
	}
	opened := &source{ReadCloser: file}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		opened.length = uint64(max(info.Size(), 0))
	}
	return opened, nil
}

// withoutURL drops the copy of the URL that net/url and net/http put in their errors.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
