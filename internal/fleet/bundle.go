// Package fleet connects one machine to the services that run many: it downloads policy
// bundles, and sends status reports and decision logs, all as OPA does.
package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state"
)

const maxBundleBytes = 64 << 20

// A Bundle is the stored copy of the one at a URL. All of a user's processes share it.
type Bundle struct {
	Name string // the URL, without its secrets
	// File is the last download that loaded, and Previous the one before. Either may be missing.
	File, Previous string

	url    string
	status state.File[BundleStatus]
}

// BundleStatus is how polling for a bundle has gone.
type BundleStatus struct {
	Name     string `json:"name"`
	Revision string `json:"revision,omitempty"`
	ETag     string `json:"etag,omitempty"`
	SHA256   string `json:"sha256,omitempty"`
	Size     int    `json:"size,omitempty"`

	Requested  time.Time `json:"requested,omitzero"`
	Answered   time.Time `json:"answered,omitzero"`
	Downloaded time.Time `json:"downloaded,omitzero"`
	Activated  time.Time `json:"activated,omitzero"`

	// Of the last request, if that failed or brought a bundle that did not load.
	Error      string `json:"error,omitempty"`
	HTTPStatus int    `json:"http_status,omitempty"`
}

// A Check loads the bundle in a file, and returns its revision.
type Check func(file string) (revision string, err error)

func bundleFolder() (string, error) {
	folder, err := state.Folder()
	return filepath.Join(folder, "bundles"), err
}

// OpenBundle does not touch the disk. Copies that different keys verify are kept apart.
func OpenBundle(url, keyFile string) (*Bundle, error) {
	folder, err := bundleFolder()
	if err != nil {
		return nil, fmt.Errorf("there is no folder to keep %s in: %w", secrets.MaskURL(url), err)
	}
	keyFile, _ = filepath.Abs(keyFile)
	stem := filepath.Join(folder, state.Digest(url, keyFile)[:32])
	return &Bundle{
		Name: secrets.MaskURL(url), File: stem + ".tar.gz", Previous: stem + ".previous.tar.gz",
		url: url, status: statusFile(stem + ".json"),
	}, nil
}

func statusFile(path string) state.File[BundleStatus] {
	return state.File[BundleStatus]{Path: path, Version: 1, Valid: func(s *BundleStatus) bool { return s.Name != "" }}
}

// Status returns what the last poll of any process has found.
func (b *Bundle) Status() BundleStatus {
	if stored, err := b.status.Read(); err == nil {
		return *stored
	}
	return BundleStatus{Name: b.Name}
}

// Poll asks for the bundle, unless another process is doing so or has within the interval.
// The error is that of its own request.
func (b *Bundle) Poll(ctx context.Context, c *Client, interval time.Duration, check Check) (polled bool, err error) {
	unlock, err := state.TryLock(b.status.Path + ".lock")
	if unlock == nil {
		return false, err
	}
	defer unlock()
	status := b.Status()
	if age := time.Since(status.Requested); age >= 0 && age < interval {
		return false, nil
	}
	if sum, _ := state.FileDigest(b.File); sum != status.SHA256 { // the copy is lost or damaged, so any answer must bring it
		status.ETag = ""
	}
	return true, b.update(ctx, c, status, check)
}

// DueIn returns the time until the next poll, or a whole interval if that is past.
func (b *Bundle) DueIn(interval time.Duration) time.Duration {
	if left := interval - time.Since(b.Status().Requested); left > 0 && left < interval {
		return left
	}
	return interval
}

// Fetch is for a start that has no copy to load. Processes that start together share one request.
func (b *Bundle) Fetch(ctx context.Context, c *Client, check Check) error {
	before := b.Status()
	unlock, err := state.LockWithin(ctx, b.status.Path+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	status := b.Status()
	if _, err := check(b.File); err == nil {
		return nil
	}
	if status.Error != "" && !status.Requested.Equal(before.Requested) {
		return errors.New(status.Error)
	}
	status.ETag = ""
	return b.update(ctx, c, status, check)
}

func (b *Bundle) update(ctx context.Context, c *Client, status BundleStatus, check Check) error {
	status.Requested, status.HTTPStatus = time.Now(), 0
	err := b.download(ctx, c, &status, check)
	switch {
	case err == nil:
		status.Error = ""
	case errors.Is(ctx.Err(), context.Canceled): // the process is ending, which says nothing of the bundle
		return ctx.Err()
	case ctx.Err() == nil: // nor does a deadline of its own, but the next process need not wait too
		status.Error = c.Mask(err.Error())
	}
	return errors.Join(err, b.status.Write(&status))
}

func (b *Bundle) download(ctx context.Context, c *Client, status *BundleStatus, check Check) error {
	header := http.Header{}
	if status.ETag != "" {
		header.Set("If-None-Match", status.ETag)
	}
	response, err := c.do(ctx, http.MethodGet, b.url, header, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified && status.ETag != "" {
		status.Answered = time.Now()
		return nil
	}
	if response.StatusCode != http.StatusOK {
		status.HTTPStatus = response.StatusCode
		return errStatus(b.url, response.StatusCode)
	}
	archive, err := io.ReadAll(io.LimitReader(response.Body, maxBundleBytes+1))
	if err != nil {
		return fmt.Errorf("the download of %s broke off: %w", b.Name, err)
	}
	if len(archive) > maxBundleBytes {
		return fmt.Errorf("%s is larger than %d MiB; keep only what the rules need", b.Name, maxBundleBytes>>20)
	}
	status.Answered, status.Downloaded = time.Now(), time.Now()
	if err := b.install(archive, status, check); err != nil {
		return err
	}
	status.ETag = response.Header.Get("ETag")
	return nil
}

// install makes a download the stored copy, if it loads.
func (b *Bundle) install(archive []byte, status *BundleStatus, check Check) error {
	current, _ := os.ReadFile(b.File)
	sum := fmt.Sprintf("%x", sha256.Sum256(archive))
	if bytes.Equal(current, archive) && status.SHA256 == sum { // a server without ETags
		_, err := check(b.File)
		return err
	}
	candidate := strings.TrimSuffix(b.File, ".tar.gz") + ".new.tar.gz"
	defer func() { _ = state.Remove(candidate) }()
	if err := state.WriteFile(candidate, archive); err != nil {
		return err
	}
	revision, err := check(candidate)
	if err != nil {
		return err
	}
	if len(current) > 0 {
		if err := state.WriteFile(b.Previous, current); err != nil {
			return err
		}
	}
	if err := state.Rename(candidate, b.File); err != nil {
		return err
	}
	status.Revision, status.SHA256, status.Size, status.Activated = revision, sum, len(archive), time.Now()
	return nil
}

// Bundles returns the status of each bundle that some process has asked for since a time.
func Bundles(since time.Time) (statuses []BundleStatus) {
	folder, _ := bundleFolder()
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if status, err := statusFile(filepath.Join(folder, entry.Name())).Read(); err == nil && status.Requested.After(since) {
			statuses = append(statuses, *status)
		}
	}
	return statuses
}
