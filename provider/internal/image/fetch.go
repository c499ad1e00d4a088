package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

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
	path, remote, err := spec.ImageLocation(location).Parse()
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

// withoutURL drops the copy of the URL that net/url and net/http put in their errors, and the address that its host
// resolved to, which would give a secret host away.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if netErr, ok := errors.AsType[*net.OpError](err); ok && netErr.Addr != nil {
		return fmt.Errorf("%s %s: %w", netErr.Op, netErr.Net, netErr.Err)
	}
	return err
}
