package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

func hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Stop a client's own tools from saving a marker over a secret",
		Long: `Read a client's pre-tool event as JSON on stdin. If the tool's input holds a
[REDACTED:…] marker that mcphost made, exit with 2 and tell the model why on
stderr. Otherwise exit with 0. Calls of MCP tools pass, since mcphost checks those
itself. An event that cannot be read is refused. No file is written.

Clients run this command; mcphost install registers it with them.`,
		Example: "  mcphost hook < event.json",
		Args:    cobra.NoArgs,
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath())
	})
	folders := cmd.Flags().StringArray("state", nil, "also recognise the markers of the key in this state `FOLDER` (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		event, err := readEvent(cmd.Context(), cmd.InOrStdin())
		if err == nil {
			err = checkEvent(event, keyFolders(*folders))
		}
		_ = answerEvent(cmd.OutOrStdout(), event, err) // the status says the same
		if err == nil {
			return nil
		}
		logTo(cmd).Error(err.Error()) // not returned, since masking an error may create a key
		return failure{status: 2}
	}
	return cmd
}

// checkEvent returns the reason to refuse a call, or nil.
func checkEvent(event wire.Value, folders []string) error {
	name, input := calledTool(event)
	switch {
	case isMCPTool(name), !hasMarkerShape(input):
		return nil
	case len(folders) == 0:
		return unreadableKey(errors.New("key.json cannot be found without HOME or MCPHOST_HOME"))
	}
	var unchecked error
	for _, folder := range folders {
		key, err := state.ReadKey(folder)
		if errors.Is(err, fs.ErrNotExist) { // no marker was made there
			continue
		} else if err != nil {
			unchecked = unreadableKey(err)
			continue
		}
		redactor := &redact.Redactor{Key: func() []byte { return key }}
		if pointer, line := redactor.FindMarker(input); line > 0 {
			return fmt.Errorf("line %d of the tool's input%.200s holds a [REDACTED:…] marker, which stands for a secret that was hidden from you. "+
				"Saving it would destroy the secret. Edit around that line, without quoting or rewriting it, or leave the marker out", line, atPointer(pointer))
		}
	}
	return unchecked
}

// hasMarkerShape reports whether input holds text that only a key can tell from a marker.
func hasMarkerShape(input wire.Value) (needsKey bool) {
	redactor := &redact.Redactor{Key: func() []byte {
		needsKey = true
		return nil
	}}
	redactor.FindMarker(input)
	return needsKey
}

func unreadableKey(cause error) error {
	return fmt.Errorf("the tool's input holds what may be a marker for a secret, and mcphost's key cannot be read to check it: %w. "+
		"Edit around that line, or ask the user to check that file", cause)
}

func atPointer(pointer string) string {
	if pointer == "" {
		return ""
	}
	return " at " + pointer
}

// keyFolders returns the state folders that a wrapped server may be using. A client
// may give its hooks a variable that it keeps from its servers.
func keyFolders(named []string) []string {
	folders := slices.Clone(named)
	home, xdg := os.Getenv("MCPHOST_HOME"), os.Getenv("XDG_STATE_HOME")
	for _, passed := range [][2]string{{home, xdg}, {"", xdg}, {"", ""}} {
		if folder, err := state.FolderFor(passed[0], passed[1]); err == nil && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}
