package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/mcphost/mcphost/internal/state"
)

// A Review is what trust in the working folder's file would grant. Values are as
// the file has them, with no variable expanded.
type Review struct {
	Path    string   `json:"path"`
	Trusted bool     `json:"trusted"` // as it is now
	Changed []string `json:"changed"` // the files that differ from when it was trusted

	Rules   json.RawMessage  `json:"rules,omitempty"` // its "mcphost" object
	Servers []ReviewedServer `json:"servers"`
	Files   []string         `json:"files"` // those that it names, and that the trust is bound to

	Notices []string `json:"-"`
	digests map[string]string
}

// A ReviewedServer is one entry of a project's file.
type ReviewedServer struct {
	Name string `json:"name"`
	// Defined is unset if the entry only amends a server that is defined elsewhere.
	Defined   bool   `json:"defined"`
	Enabled   *bool  `json:"enabled,omitempty"`
	Lifecycle string `json:"lifecycle,omitempty"`

	Command       []string `json:"command,omitempty"`
	Cwd           string   `json:"cwd,omitempty"`
	URL           string   `json:"url,omitempty"`
	HeadersHelper string   `json:"headers_helper,omitempty"`

	Headers   []string `json:"header_names,omitempty"`
	Env       []string `json:"env_names,omitempty"` // that it sets
	Variables []string `json:"variables,omitempty"` // of the user's, that it reads

	Rules  json.RawMessage `json:"rules,omitempty"`
	Grants *ReviewedGrants `json:"grants,omitempty"` // in the sandbox
}

// ReviewProject reads the working folder's file, trusted or not, and runs nothing.
// It fails if the file could not be loaded once trusted.
func ReviewProject() (*Review, error) {
	path := projectPath(".")
	l, content, err := openProject(path, true)
	if g, _ := readGrant(path); isAbsent(err) && g != nil {
		return nil, fmt.Errorf("%s is trusted, but is gone; restore it, or run mcphost trust --revoke", path)
	} else if isAbsent(err) {
		return nil, fmt.Errorf("there is no %s here to trust; run this in the project's folder", ProjectFile)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	l.parse(content)
	f := new(files)
	f.readUser(true)
	f.add(l)
	plan, err := f.plan(new(Flags))
	if err != nil {
		return nil, err
	}
	r := &Review{Path: path, Changed: []string{}, Rules: l.top.node.JSON(), Servers: []ReviewedServer{}, Notices: plan.Notices, digests: l.digests}
	r.Files = slices.DeleteFunc(slices.Sorted(maps.Keys(l.digests)), func(named string) bool { return named == path || isBoundGrant(named) })
	if g, _ := readGrant(path); g != nil {
		r.Changed = g.changes(l.digests)
		r.Trusted = len(r.Changed) == 0
	}
	for _, e := range l.entries {
		reviewed := e.review()
		reviewed.Grants = l.grantsTo(e)
		r.Servers = append(r.Servers, reviewed)
		if e.problem != nil {
			r.Notices = append(r.Notices, e.problem.Error())
		}
	}
	return r, nil
}

func (e *entry) review() ReviewedServer {
	s := ReviewedServer{
		Name: e.Name, Defined: e.defines, Enabled: e.enabled, Lifecycle: e.rules.lifecycle,
		Cwd: e.Value.Get("cwd").Text(), URL: e.URL().Value.Text(), HeadersHelper: e.Value.Get("headersHelper").Text(),
		Env: e.sets, Variables: e.reads, Rules: e.rules.node.JSON(),
	}
	for _, word := range e.Words() {
		s.Command = append(s.Command, word.Text())
	}
	if e.server.Remote != nil {
		s.Headers = slices.Sorted(maps.Keys(e.server.Remote.Headers))
	}
	return s
}

// Trust stores trust in the files as they were when they were reviewed. A damaged
// record is set aside and reported.
func (r *Review) Trust(log *slog.Logger) error {
	file, err := grantFile(r.Path)
	if err != nil {
		return err
	}
	file.Log = log
	err = file.Update(func(g *grant) bool {
		*g = grant{r.Path, r.digests}
		return true
	})
	r.Trusted = err == nil
	return err
}

// Revoke ends trust in the working folder's file, which need not exist.
func Revoke() (path string, wasTrusted bool, err error) {
	if path = projectPath("."); path == "" {
		return "", false, errors.New("the working folder cannot be found")
	}
	file, err := grantFile(path)
	if err != nil {
		return path, false, err
	}
	if err = state.Remove(file.Path); isAbsent(err) {
		return path, false, nil
	}
	return path, err == nil, err
}
