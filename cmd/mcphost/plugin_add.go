package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/fetch"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
)

func pluginAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add SOURCE",
		Short: "Fetch a plugin, and print its entry for a config file",
		Long: `Fetch a plugin from an https URL or an OCI registry, check its digest, compile it,
and print an entry for "plugins" in a config file. The entry pins the file, which
is kept beside your config, so starting a server needs no network. No config is
changed, and the plugin sees no traffic until you add the entry.

A registry is given the credentials that docker login or oras login has stored.`,
		Example: `  mcphost plugin add registry.example.com/team/head:1.0
  mcphost plugin add https://example.com/head.wasm --sha256 DIGEST`,
	}
	flags := addPluginFlags(cmd, "print only the entry")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	pin := cmd.Flags().String("sha256", "", "refuse a module that does not have this `DIGEST`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("sha256") && *pin == "" { // as from a variable that is not set
			return fetch.ErrPin
		}
		values, err := pairs("--limit", "NAME", flags.limits)
		if err != nil {
			return err
		}
		bounds, err := limits.New(flags.preset, values)
		if err != nil {
			return err
		}
		log := oplog.New(cmd.ErrOrStderr())
		defer log.Flush()
		added, err := addPlugin(cmd.Context(), args[0], *pin, bounds, log)
		if err != nil {
			return cmp.Or(context.Cause(cmd.Context()), err)
		}
		entry := fmt.Sprintf(`{"path": %s, "sha256": "%s"}`, wire.Quote(added.path), added.sha256)
		if !flags.asJSON {
			log.Flush()
			fmt.Fprintf(cmd.ErrOrStderr(), "Added %s. To run it, put this entry in the list \"plugins\" of \"mcphost\" in your config:\n", added.title)
		}
		return printText(cmd.OutOrStdout(), oplog.JSON(entry))
	}
	return cmd
}

type addedPlugin struct{ title, path, sha256 string }

func addPlugin(ctx context.Context, source, pin string, bounds *limits.Set, log *oplog.Log) (addedPlugin, error) {
	folder, err := state.ConfigFolder()
	if err != nil {
		return addedPlugin{}, err
	}
	module, err := fetch.Get(ctx, source, pin)
	if err != nil {
		return addedPlugin{}, err
	}
	var manifest plugins.Manifest
	path, err := module.Store(filepath.Join(folder, "plugins"), func(path string) (err error) {
		manifest, err = filter.Inspect(ctx, path, bounds, log)
		return err
	})
	title := inOneCell(cmp.Or(manifest.Name, module.Name) + " " + manifest.Version)
	return addedPlugin{title, path, module.SHA256}, err
}
