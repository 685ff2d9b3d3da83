package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/recording"
)

// CheckFacts loads a server's plugins, and reports the rules that read facts which they cannot give.
func CheckFacts(ctx context.Context, server config.Server, policies *opa.Set, logTo io.Writer) error {
	log := oplog.New(logTo)
	defer log.Flush()
	rules, err := guard.Load(ctx, server, guard.Options{Policies: policies, Log: log})
	if err != nil {
		return err
	}
	return errors.Join(rules.CheckFacts(policies), rules.Close())
}

// noteMissingFacts warns of the rules that cannot apply to a run, because it was recorded
// without their plugin, or with two of its name.
func (r *replay) noteMissingFacts(start recording.Entry, policies *opa.Set) {
	for _, name := range policies.FactsNamed() {
		switch first := slices.Index(start.Plugins, name); {
		case first < 0:
			r.log.Warn(fmt.Sprintf("%.80q was recorded without the plugin %q, so the rules that read its facts find none", start.Server, name))
		case slices.Contains(start.Plugins[first+1:], name):
			r.log.Warn(fmt.Sprintf(`%.80q was recorded with several plugins named %q, and the rules read only the first at each point; give each its own "name"`, start.Server, name))
		}
	}
}
