package plugins_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/plugins"
)

func TestGoGuestSeesOnlyClocksAndRandomness(t *testing.T) {
	type world struct {
		Args, Env                  []string
		Random                     string
		Now                        int64
		Slept                      time.Duration
		EmptyStdin, Files, Sockets bool
	}
	var log recorder
	p := open(t, goGuest(t, plugins.Options{Log: &log}))
	log.take() // a slow compile leaves a notice
	look := func() (w world) {
		p.Reset()
		verdict, err := p.Filter(t.Context(), plugins.Meta{Tool: "look"}, nil)
		if err := errors.Join(err, json.Unmarshal(verdict.Output, &w)); err != nil {
			t.Fatal(err, log.take())
		}
		return w
	}
	before, w := time.Now(), look()
	if len(w.Args) > 0 || len(w.Env) > 0 || w.Files || w.Sockets || !w.EmptyStdin {
		t.Errorf("the guest reaches too far: %+v", w)
	}
	if w.Now < before.UnixNano() || w.Now > time.Now().UnixNano() || w.Slept < 5*time.Millisecond {
		t.Errorf("the guest's clocks are not real: %+v", w)
	}
	if got := log.take(); !slices.Equal(got, []string{"to stdout\n", "to stderr\n"}) {
		t.Errorf("the log has %q", got)
	}
	if look().Random == w.Random {
		t.Error("two instances drew the same random text")
	}
}

func TestGoGuestFailsAlone(t *testing.T) {
	var log recorder
	p := open(t, goGuest(t, plugins.Options{Memory: memoryLimit, Log: &log}))
	for _, c := range []struct {
		tool    string
		timeout time.Duration
		want    string
		logged  []string
	}{
		{"panic", time.Hour, "crashed", []string{"panic: the guest gives up", "runtime.abort"}},
		{"hoard", time.Hour, "out of memory", nil},
		{"recurse", time.Hour, "stack overflow", []string{"main.recurse"}},
		{"loop", 100 * time.Millisecond, "deadline", nil},
		{"sleep", 100 * time.Millisecond, "deadline", nil},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
		_, err := p.Filter(ctx, plugins.Meta{Tool: c.tool}, nil)
		cancel()
		mentions(t, err, c.want)
		got := strings.Join(log.take(), "")
		for _, want := range c.logged {
			if !strings.Contains(got, want) {
				t.Errorf("%s: the log lacks %q:\n%s", c.tool, want, got)
			}
		}
		expect(t, p, "{}", plugins.Pass, "")
	}
}

func TestMeteringLeavesGoGuestUnchanged(t *testing.T) {
	messages := []string{
		"", "{", `{"b":[1e300,-0.1,"\u00e9"],"a":null}`, document(200), document(1 << 16),
		strings.Repeat("[", 100) + strings.Repeat("]", 100),
	}
	compare(t, goGuest(t, plugins.Options{}), []string{"reencode", "collect", "pass"}, messages)
}
