package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/plugins"
)

func pluginCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE[=JSON]",
		Short: "Load a plugin, and print its manifest, digest and points",
		Long: `Load a plugin with its settings, as --plugin would, and print its manifest, its digest,
its size and the points it asks for. The exit status is 2 if it does not load. A plugin
that needs settings and was given none still has its manifest printed.`,
		Example: `  mcphost plugin check 'redact.wasm={"kinds": ["email"]}'`,
	}
	flags := addPluginFlags(cmd, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := filter.ParseSpec(args[0])
		if err != nil {
			return err
		}
		values, err := pairs("--limit", "NAME", flags.limits)
		if err != nil {
			return err
		}
		bounds, err := limits.New(flags.preset, values)
		if err != nil {
			return err
		}
		summary, err := checkPlugin(cmd.Context(), spec, bounds)
		if summary != nil {
			err = errors.Join(summary.print(cmd.OutOrStdout(), flags.asJSON), err)
		}
		return cmp.Or(context.Cause(cmd.Context()), err)
	}
	return cmd
}

// A pluginSummary is what "plugin check" prints. The manifest's texts are the module's own.
type pluginSummary struct {
	plugins.Manifest
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// checkPlugin returns both a summary and an error for a plugin that only lacks its settings.
func checkPlugin(ctx context.Context, spec filter.Spec, bounds *limits.Set) (*pluginSummary, error) {
	log := oplog.New(os.Stderr)
	defer log.Flush()
	var s pluginSummary
	loaded, failure := filter.Load(ctx, spec, bounds, log)
	switch {
	case failure == nil:
		defer loaded.Close()
		s.Manifest = loaded.Manifest()
		s.Points = loaded.Points()
	case errors.Is(failure, plugins.ErrSettings) && spec.Settings == nil:
		if s.Manifest, _ = filter.Inspect(ctx, spec.Path, bounds, log); s.Name == "" {
			return nil, failure
		}
	default:
		return nil, failure
	}
	info, err := os.Stat(spec.Path)
	if err != nil {
		return nil, err
	}
	s.Size = info.Size()
	if s.SHA256, err = state.FileDigest(spec.Path); err != nil {
		return nil, err
	}
	return &s, failure
}

func (s *pluginSummary) print(w io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(w, s)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	var parallel string
	if s.Parallel {
		parallel = "yes"
	}
	for _, row := range [][2]string{
		{"name", s.Name}, {"version", s.Version}, {"about", s.Description},
		{"sha256", s.SHA256}, {"size", fmt.Sprint(s.Size, " bytes")}, {"points", strings.Join(s.Points, ", ")}, {"parallel", parallel},
	} {
		if row[1] != "" {
			fmt.Fprintf(table, "%s\t%s\n", row[0], inOneCell(row[1]))
		}
	}
	var schema any
	_ = json.Unmarshal(s.Settings, &schema) // it is JSON, or there is none
	if rows := (settingsSchema{schema}).rows(schema, ""); rows != nil {
		fmt.Fprint(table, "\nsettings\n", strings.Join(rows, "\n"))
	}
	_ = table.Flush() // a Builder does not fail
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return printText(w, strings.Join(lines, "\n"))
}

// inOneCell keeps a module's text from forging a row, or hiding from the reader.
func inOneCell(text string) string { return oplog.Visible(strings.Join(strings.Fields(text), " ")) }

// A settingsSchema is a decoded JSON Schema that has loaded, so its references have no loop.
type settingsSchema struct{ root any }

// resolve returns the keywords of a part, with those of the definition that it refers to.
func (s settingsSchema) resolve(part any) map[string]any {
	keywords, _ := part.(map[string]any)
	ref, ok := keywords["$ref"].(string)
	if !ok {
		return keywords
	}
	target := s.root
	for _, name := range strings.Split(ref, "/")[1:] {
		object, _ := target.(map[string]any)
		target = object[name]
	}
	merged := map[string]any{}
	maps.Copy(merged, s.resolve(target))
	maps.Copy(merged, keywords)
	return merged
}

// rows returns the path, the type and the description of each setting within a part.
func (s settingsSchema) rows(part any, path string) (rows []string) {
	keywords := s.resolve(part)
	if keywords == nil {
		return nil
	}
	properties, _ := keywords["properties"].(map[string]any)
	required, _ := keywords["required"].([]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		property, inner := s.resolve(properties[name]), strings.TrimPrefix(path+"."+name, ".")
		kind := s.kind(property)
		if slices.Contains(required, any(name)) {
			kind += ", required"
		} else if value, ok := property["default"]; ok {
			kind += ", default " + asJSONText(value)
		}
		description, _ := property["description"].(string)
		rows = append(rows, "  "+inOneCell(inner)+"\t"+inOneCell(kind)+"\t"+inOneCell(description))
		rows = append(rows, s.rows(properties[name], inner)...)
	}
	return slices.Concat(rows, s.rows(keywords["items"], path+"[*]"), s.rows(keywords["additionalProperties"], path+".*"))
}

func (s settingsSchema) kind(keywords map[string]any) string {
	var choices []string
	values, _ := keywords["enum"].([]any)
	for _, value := range values {
		choices = append(choices, asJSONText(value))
	}
	if types, ok := keywords["type"].([]any); ok && choices == nil {
		for _, name := range types {
			choices = append(choices, fmt.Sprint(name))
		}
	}
	switch name, _ := keywords["type"].(string); {
	case choices != nil:
		return strings.Join(choices, "|")
	case name == "array" && keywords["items"] != nil:
		return "array of " + s.kind(s.resolve(keywords["items"]))
	default:
		return cmp.Or(name, "any")
	}
}

func asJSONText(value any) string {
	text, _ := json.Marshal(value) // it was JSON
	return string(text)
}
