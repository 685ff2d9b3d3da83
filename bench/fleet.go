package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// fleetMember finds what a bundle by URL and decision logs add to a call and to a start, and
// that a service which is slow or down adds nothing to that.
func (b *bench) fleetMember() error {
	if err := b.buildBundle(); err != nil {
		return err
	}
	var hangs atomic.Bool
	over := make(chan struct{})
	answer := func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodGet {
			http.ServeFile(w, r, b.path("live.tar.gz"))
		}
	}
	working, dead := httptest.NewServer(http.HandlerFunc(answer)), httptest.NewServer(http.HandlerFunc(answer))
	defer working.Close()
	defer dead.Close()
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hangs.Load() {
			<-over
		}
		answer(w, r)
	}))
	defer silent.Close()
	defer close(over)

	contenders := []contender{b.lineup("one-rule")[ours]}
	for _, service := range []*httptest.Server{working, silent, dead} {
		c, err := b.enrol(service.URL)
		if err != nil {
			return err
		}
		contenders = append(contenders, c)
	}
	hangs.Store(true)
	dead.Close()

	starts, err := b.timeStarts(contenders) // first, or each start would have the calls' records to send
	if err != nil {
		return err
	}
	calls, err := b.timeCalls(contenders, "small")
	if err != nil {
		return err
	}
	b.reportFleet("Small call", calls)
	b.reportFleet("Start", starts)
	return b.hangUp() // while the services are still there
}

func (b *bench) reportFleet(title string, all []*series) {
	b.report.addOurs(title+", with a local policy", duration(all[0].median()), "")
	b.report.addOurs("The same: with a bundle by URL, and decision logs", duration(all[1].median()), slowerThan(all[0], all[1]))
	b.report.addOurs("The same: their service never answers", duration(all[2].median()), slowerThan(all[1], all[2]))
	b.report.addOurs("The same: their service is down", duration(all[3].median()), slowerThan(all[1], all[3]))
}

func (b *bench) buildBundle() error {
	rule, err := policies.ReadFile("policies/one-rule.rego")
	err = errors.Join(err, os.MkdirAll(b.path("bundle"), 0o700), os.WriteFile(b.path("bundle/policy.rego"), rule, 0o600),
		os.WriteFile(b.path("bundle.key"), []byte(strings.Repeat("k", 32)), 0o600))
	if err != nil {
		return err
	}
	build := exec.Command(b.path("mcphost"), "policy", "build", b.path("bundle"), "--key", b.path("bundle.key"), "-o", b.path("live.tar.gz"))
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", build, err, out)
	}
	return nil
}

// enrol returns an mcphost whose home names a service, and has its bundle stored.
func (b *bench) enrol(service string) (c contender, err error) {
	c = b.lineup()[ours]
	if c.home, err = os.MkdirTemp(b.dir, "home-"); err != nil {
		return c, err
	}
	config, _ := json.Marshal(map[string]any{"mcphost": map[string]any{ // it holds only strings
		"policies": []string{service + "/live.tar.gz"}, "bundle_key": b.path("bundle.key"), "opa": map[string]string{"url": service},
	}})
	if err := os.WriteFile(filepath.Join(c.home, "config.jsonc"), config, 0o600); err != nil {
		return c, err
	}
	_, err = b.start(c)
	return c, errors.Join(err, b.hangUp())
}
