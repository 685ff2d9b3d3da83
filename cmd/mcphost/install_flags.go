package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/install"
	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/guard/filter"
)

// entryFlags say which server to run, which install takes from each entry.
var entryFlags = []string{"config", "url", "transport", "header", "name"}

// passedFlags are the server flags that install writes into entries.
type passedFlags []*pflag.Flag

// passableFlags takes the flags that a command has so far, so that none can be forgotten.
func passableFlags(cmd *cobra.Command) (flags passedFlags) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = slices.Contains(entryFlags, flag.Name)
		if flag.Name != "server" && flag.Name != "allow-http" {
			flags = append(flags, flag)
		}
	})
	return flags
}

func (flags passedFlags) wrapper(allowHTTP bool) (w *install.Wrapper, err error) {
	w = &install.Wrapper{AllowHTTP: allowHTTP}
	for _, flag := range flags {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		switch {
		case !flag.Changed, flag.NoOptDefVal != "" && values[0] != flag.NoOptDefVal:
		case flag.Hidden:
			return nil, fmt.Errorf("install takes no --%s: each entry gives its own server, and the client's file is named without a flag", flag.Name)
		case flag.NoOptDefVal != "":
			w.Flags = append(w.Flags, "--"+flag.Name)
		default:
			for _, value := range values {
				if value, err = absoluteValue(flag, value); err != nil {
					return nil, err
				}
				w.Flags = append(w.Flags, install.Flag(flag.Name, value)...)
			}
		}
	}
	w.Program, err = ownPath()
	return w, err
}

// absoluteValue makes a path good in whatever folder the client starts. A flag's
// placeholder says whether it takes one.
func absoluteValue(flag *pflag.Flag, value string) (string, error) {
	switch placeholder, _ := pflag.UnquoteUsage(flag); {
	case placeholder == "FILE[=JSON]":
		spec, err := filter.ParseSpec(value)
		if err != nil {
			return "", err
		}
		path, err := filepath.Abs(config.ExpandHome(spec.Path))
		return path + strings.TrimPrefix(value, spec.Path), err
	case value == "", flag.Name == "audit" && value == "off", placeholder == "SOURCE" && (strings.HasPrefix(value, "builtin:") || config.IsURL(value)):
	case placeholder == "PATH" && strings.HasPrefix(value, "${"): // the client or mcphost expands it at each start
	case placeholder == "FILE", placeholder == "SOURCE", placeholder == "PATH":
		return filepath.Abs(config.ExpandHome(value))
	}
	return value, nil
}

// ownPath returns the path that mcphost was started by, if it can. A package
// manager's link outlasts an upgrade, and the file behind it does not.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if typed, err := exec.LookPath(os.Args[0]); err == nil && dialect.SameFile(typed, path) {
		path = typed
	}
	if strings.Contains(filepath.ToSlash(path), "/go-build") {
		return "", errors.New("this mcphost is a temporary file of go run; install it with go install, and run that one")
	}
	return filepath.Abs(path)
}
