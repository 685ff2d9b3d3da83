package config

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/targets/realpath"
)

// This file shows a project's grants as what they reach, and binds its trust to that. A path
// in the project may be a link, or become one with the next commit.

// linkSuffix keeps a granted path apart from the same path as a file whose content is trusted.
const linkSuffix = " (where it leads)"

// ReviewedGrants are what a project grants to one of its servers. The paths are absolute, and free of links.
type ReviewedGrants struct {
	Read    []string `json:"read,omitempty"`
	Write   []string `json:"write,omitempty"`
	Net     []string `json:"net,omitempty"`
	Secrets []string `json:"secrets,omitempty"` // each as NAME=HOST
}

// grantsTo returns what a project's file grants to a server, or nil for nothing.
func (l *layer) grantsTo(e *entry) *ReviewedGrants {
	own := stackFor([]*layer{l}, e).sandboxFor(e)
	if !e.defines || e.server.Remote != nil || !own.hasGrants() {
		return nil
	}
	grants := &ReviewedGrants{Net: own.Net}
	for _, path := range own.Read {
		grants.Read = append(grants.Read, whereLeads(path))
	}
	for _, path := range own.Write {
		grants.Write = append(grants.Write, whereLeads(path))
	}
	for _, name := range slices.Sorted(maps.Keys(own.Secrets)) {
		for _, host := range own.Secrets[name] {
			grants.Secrets = append(grants.Secrets, name+"="+host)
		}
	}
	return grants
}

// bindGrants makes a project's trust depend on where its granted paths lead.
func (l *layer) bindGrants() {
	if !l.project {
		return
	}
	paths := slices.Concat(l.top.Sandbox.Read, l.top.Sandbox.Write)
	for _, e := range l.entries {
		paths = slices.Concat(paths, e.rules.Sandbox.Read, e.rules.Sandbox.Write)
	}
	for _, path := range paths {
		l.digests[path+linkSuffix] = state.Digest(whereLeads(path))
	}
}

func isBoundGrant(key string) bool { return strings.HasSuffix(key, linkSuffix) }

// whereLeads follows links, also those that lead to nothing yet.
func whereLeads(path string) string {
	targets, err := realpath.Readings(context.Background(), path)
	if err != nil {
		return path + " (cannot be resolved)"
	}
	return targets[0]
}
