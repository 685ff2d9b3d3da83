package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/mcphost/mcphost/internal/config/limits"
)

func (f *Flags) namesServer() bool { return len(f.Command) > 0 || f.URL != "" }

func (f *Flags) isForRemote() bool { return len(f.Headers) > 0 || f.AllowHTTP || f.Transport != "" }

func (f *Flags) check() error {
	switch {
	case len(f.Command) > 0 && f.URL != "", f.namesServer() && f.File != "":
		return errors.New("give only one of --config FILE, --url URL and a command after --")
	case f.namesServer() && len(f.Servers) > 0:
		return errors.New("--server chooses among the servers of a file; to name this one, use --name")
	case len(f.Command) > 0 && f.Command[0] == "":
		return errors.New("there is no server command to run")
	case f.Transport != "" && f.Transport != "http" && f.Transport != "sse":
		return fmt.Errorf("--transport takes http or sse, not %q", f.Transport)
	case f.Pins != "" && !slices.Contains(pinModes, f.Pins):
		return fmt.Errorf("pins can be warn, enforce or off, not %q", f.Pins)
	}
	if err := checkOutputFile(f.Audit, auditOff); err != nil && f.Audit != "off" {
		return fmt.Errorf("--audit: %w", err)
	}
	if err := checkOutputFile(f.Record, recordOff); err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	if err := f.checkOTLP(); err != nil {
		return err
	}
	_, err := limits.New(f.LimitPreset, f.Limits)
	return err
}

// expandHome does to the paths what a shell would, since clients start mcphost without one.
func (f *Flags) expandHome() {
	for _, path := range []*string{&f.File, &f.BundleKey, &f.Audit, &f.Record} {
		*path = ExpandHome(*path)
	}
	for _, paths := range []*[]string{&f.Policies, &f.Shadow, &f.RedactRules} {
		*paths = slices.Clone(*paths)
		for i, path := range *paths {
			(*paths)[i] = ExpandHome(path)
		}
	}
	f.Plugins = slices.Clone(f.Plugins)
	for i := range f.Plugins {
		f.Plugins[i].Path = ExpandHome(f.Plugins[i].Path)
	}
}

func (f *Flags) rules() scoped {
	set := &rules{Flags: *f}
	if f.DryRun {
		set.dryRun = &f.DryRun
	}
	if f.OTLP != "" {
		set.otlp = &OTLP{URL: f.OTLP}
	}
	if f.AllowHTTP {
		set.allowHTTP = &f.AllowHTTP
	}
	return scoped{rules: set}
}

// entry returns the server that the flags define. Its command is taken as it is:
// a shell or a client has already expanded it.
func (f *Flags) entry() (*entry, error) {
	e := &entry{defines: true, server: Server{Source: "flags"}}
	if len(f.Command) > 0 {
		e.Name, e.server.Command, e.identity = cmp.Or(f.Name, ServerName(f.Command)), f.Command, f.Command
		return e, nil
	}
	v := flagVariables()
	address, errs := v.expand(f.URL)
	if err := cmp.Or(errors.Join(errs...), e.setURL(address)); err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	u, _ := url.Parse(e.server.Remote.URL) // setURL has checked it
	e.Name, e.server.Given = cmp.Or(f.Name, u.Hostname()), append(e.server.Given, v.given...)
	return e, nil
}

// flagVariables expands --url and --header, whose paths start at the working folder.
func flagVariables() *variables { return &new(layer).newReader().variables }
