package engine

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/transport/credentials"
)

// This file lists what mcphost must keep from its servers' tools: its files, and its secrets.

// privateFiles returns the user's folders for mcphost.
func privateFiles() []string {
	var private []string
	for _, find := range []func() (string, error){state.Folder, state.CacheFolder, state.ConfigFolder} {
		folder, err := find()
		switch {
		case err != nil:
		case holdsUsersWork(folder): // as MCPHOST_HOME may
			private = append(private, config.UserFile())
		default:
			private = append(private, folder)
		}
	}
	return private
}

func holdsUsersWork(folder string) bool {
	folder, _ = filepath.Abs(folder)
	for _, find := range []func() (string, error){os.Getwd, os.UserHomeDir} {
		work, _ := find()
		if inner, err := filepath.Rel(folder, work); err == nil && filepath.IsLocal(inner) && filepath.Base(folder) != "mcphost" {
			return true
		}
	}
	return false
}

// loadedFiles returns those that the plan names, for any of its servers.
func (e *Engine) loadedFiles() []string {
	files := slices.Concat(e.plan.Files, e.plan.RedactRules, []string{e.plan.Record})
	if e.plan.Audit != "off" {
		files = append(files, e.plan.Audit)
	}
	for _, server := range e.plan.Servers {
		for _, policies := range server.Policies {
			files = append(append(files, policies.Sources...), policies.BundleKey)
		}
		for _, plugin := range server.Plugins {
			files = append(files, plugin.Path)
		}
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return file == "" || strings.HasPrefix(file, "builtin:") || config.IsURL(file) })
}

// keyVariable is the name under which the scanner is given the user's key.
const keyVariable = "MCPHOST_SECRET_KEY"

// storedSecrets returns the user's key and sign-in tokens, each as NAME=VALUE.
func storedSecrets() []string {
	folder, err := state.Folder()
	if err != nil {
		return nil
	}
	secrets := credentials.StoredTokens(folder)
	if key, err := state.ReadKey(folder); err == nil {
		secrets = append(secrets, keyVariable+"="+base64.StdEncoding.EncodeToString(key))
	}
	return secrets
}
