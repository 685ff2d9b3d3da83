package guard

import (
	"context"
	"encoding/json"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard/ownfiles"
	"github.com/mcphost/mcphost/internal/targets"
	"github.com/mcphost/mcphost/internal/wire"
)

// newOwnFiles returns what a server's tools must not reach, or nil if they may or cannot.
func newOwnFiles(ctx context.Context, server config.Server, o Options) *ownfiles.Set {
	if server.AllowOwnFiles || o.Own || server.Remote != nil && !isLoopback(server.Remote.URL) {
		return nil
	}
	options := ownfiles.Options{Private: o.PrivateFiles, Loaded: o.LoadedFiles, Open: o.SandboxFolder, Env: server.Env}
	if folder, err := filepath.Abs(server.Dir); err == nil {
		options.Bases = append(options.Bases, folder)
	}
	// A file server looks for a relative path in the folders on its command line.
	for _, word := range server.Command {
		word = config.ExpandHome(word)
		if !filepath.IsAbs(word) || strings.HasPrefix(word, `\\`) || slices.Contains(options.Bases, word) {
			continue
		}
		if info, err := os.Stat(word); err == nil && info.IsDir() {
			options.Bases = append(options.Bases, word)
		}
	}
	return ownfiles.New(ctx, options)
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && ip.IsLoopback() || strings.HasSuffix("."+u.Hostname(), ".localhost")
}

// checkOwnFiles refuses a call or a read that reaches for mcphost's own files.
func (f *Findings) checkOwnFiles(ctx context.Context) *wire.Refusal {
	own, c := f.rules.ownFiles, f.call()
	if own == nil {
		return nil
	}
	var request ownfiles.Call
	switch {
	case c != nil && own.IsClear(ctx, c.Tool, f.message.Params.Get("arguments")):
		return nil
	case c != nil:
		var arguments map[string]any
		_ = json.Unmarshal(f.message.Params.Get("arguments").ObjectOrEmpty(), &arguments) // it is a valid object
		request = ownfiles.Call{Tool: c.Tool, ReadOnly: c.tool.ReadOnly(), Paths: targets.Paths(arguments, targets.Options{Tool: c.Tool, Schema: c.tool.Schema()})}
	case f.message.Method == wire.MethodReadResource || f.message.Method == wire.MethodSubscribe:
		request = ownfiles.Call{ReadOnly: true, Paths: targets.Paths(map[string]any{"uri": f.message.Params.Get("uri").Text()}, targets.Options{})}
	}
	found := own.Check(ctx, request)
	if found == nil {
		return nil
	}
	if !found.Private && !c.tool.Definition.Exists() && c.awaited == nil { // the tool may only read
		f.askForTools(c)
		return nil
	}
	what := "might change a policy, plugin or config file that mcphost runs by"
	if found.Private {
		what = "reaches mcphost's own settings and keys, which no tool may read or change"
	}
	refusal := f.guard.denial(found.String() + " " + what)
	refusal.Advice = `Ask the user to do it. They can lift this with "allow_own_files" in their config file.`
	refusal.Sources = []string{"own files"}
	return refusal
}

// askForTools has the verdict on a call be NeedTools.
func (f *Findings) askForTools(c *call) {
	f.guard.mu.Lock()
	defer f.guard.mu.Unlock()
	c.neededAge = f.guard.tools.age
	f.needsTools = true
}
