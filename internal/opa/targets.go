package opa

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/mcphost/mcphost/internal/targets"
	"github.com/mcphost/mcphost/internal/targets/realpath"
)

var (
	findPaths = finder("mcphost.paths", "Returns the paths that `arguments` name, also inside shell commands.",
		types.NewStaticProperty("spellings", stringsType), types.NewStaticProperty("resolved", stringsType),
		types.NewStaticProperty("kind", types.S), types.NewStaticProperty("guess", types.B),
		types.NewStaticProperty("expects_relative", types.B), types.NewStaticProperty("writes", types.B))
	findHosts = finder("mcphost.hosts", "Returns the hosts that `arguments` name, also inside shell commands.",
		types.NewStaticProperty("host", types.S), types.NewStaticProperty("ports", stringsType))
	pathNames = &ast.Builtin{
		Name:        "mcphost.path_names",
		Description: "Splits `path` at either kind of slash into names in lower case, without streams or trailing dots and spaces.",
		Decl:        types.NewFunction(types.Args(types.Named("path", types.S)), types.Named("names", stringsType)),
	}

	stringsType = types.NewArray(nil, types.S)
)

var finderOptions = map[string][]string{
	findPaths.Name: {"tool", "schema", "base_path", "include", "exclude", "commands"},
	findHosts.Name: {"tool", "include", "exclude", "commands"},
}

func finder(name, description string, own ...*types.StaticProperty) *ast.Builtin {
	for _, shared := range []string{"argument", "value", "shown", "program", "problem"} {
		own = append(own, types.NewStaticProperty(shared, types.S))
	}
	object := types.NewObject(nil, types.NewDynamicProperty(types.S, types.A))
	return &ast.Builtin{Name: name, Description: description, Decl: types.NewFunction(
		types.Args(types.Named("arguments", object), types.Named("options", object)),
		types.Named("found", types.NewArray(nil, types.NewObject(own, nil))),
	)}
}

func evalPathNames(_ context.Context, operands []*ast.Term) (*ast.Term, error) {
	path, ok := operands[0].Value.(ast.String)
	if !ok {
		return nil, errors.New("the path is not a string")
	}
	return arrayOf(targets.Names(string(path)), ast.StringTerm), nil
}

func evalHosts(_ context.Context, operands []*ast.Term) (*ast.Term, error) {
	arguments, options, err := finderOperands(operands, finderOptions[findHosts.Name])
	if err != nil {
		return nil, err
	}
	return arrayOf(targets.Hosts(arguments, options), func(h targets.Host) *ast.Term {
		return foundTerm(h.Source, h.Problem,
			ast.Item(ast.InternedTerm("host"), ast.StringTerm(h.Name)),
			ast.Item(ast.InternedTerm("ports"), arrayOf(h.Ports, ast.StringTerm)))
	}), nil
}

func evalPaths(ctx context.Context, operands []*ast.Term) (*ast.Term, error) {
	arguments, options, err := finderOperands(operands, finderOptions[findPaths.Name])
	if err != nil {
		return nil, err
	}
	found := arrayOf(targets.Paths(arguments, options), func(p targets.Path) *ast.Term { return pathTerm(ctx, p) })
	return found, ctx.Err()
}

// unresolved is the problem of a path whose links cannot be followed.
const unresolved targets.Problem = "unresolved"

func pathTerm(ctx context.Context, p targets.Path) *ast.Term {
	var resolved []string
	for _, spelling := range p.Spellings {
		if p.Problem == targets.RunTime || !targets.IsAbsolute(spelling) {
			continue
		}
		readings, err := realpath.Readings(ctx, spelling)
		if err != nil {
			p.Problem = unresolved
		}
		resolved = append(resolved, readings...)
	}
	slices.Sort(resolved)
	resolved = slices.Compact(resolved)
	return foundTerm(p.Source, p.Problem,
		ast.Item(ast.InternedTerm("spellings"), arrayOf(p.Spellings, ast.StringTerm)),
		ast.Item(ast.InternedTerm("resolved"), arrayOf(resolved, ast.StringTerm)),
		ast.Item(ast.InternedTerm("kind"), ast.InternedTerm(fileKind(ctx, resolved))),
		ast.Item(ast.InternedTerm("guess"), ast.InternedTerm(p.Guess)),
		ast.Item(ast.InternedTerm("expects_relative"), ast.InternedTerm(p.ExpectsRelative)),
		ast.Item(ast.InternedTerm("writes"), ast.InternedTerm(p.Writes)))
}

// fileKind is "file" if any of the paths is one, "folder" if all are, and otherwise "".
func fileKind(ctx context.Context, resolved []string) string {
	folders := 0
	for _, path := range resolved {
		if info, err := realpath.Lstat(ctx, path); err == nil && !info.IsDir() {
			return "file"
		} else if err == nil {
			folders++
		}
	}
	if folders > 0 && folders == len(resolved) {
		return "folder"
	}
	return ""
}

func foundTerm(source targets.Source, problem targets.Problem, own ...[2]*ast.Term) *ast.Term {
	value, _ := source.Value.(string)
	return ast.ObjectTerm(append(own,
		ast.Item(ast.InternedTerm("argument"), ast.StringTerm(source.Argument)),
		ast.Item(ast.InternedTerm("value"), ast.StringTerm(value)),
		ast.Item(ast.InternedTerm("shown"), ast.StringTerm(source.String())),
		ast.Item(ast.InternedTerm("program"), ast.StringTerm(source.Program)),
		ast.Item(ast.InternedTerm("problem"), ast.StringTerm(string(problem))))...)
}

func finderOperands(operands []*ast.Term, known []string) (arguments map[string]any, options targets.Options, err error) {
	var objects [2]map[string]any
	for i, name := range []string{"arguments", "options"} {
		value, err := ast.JSON(operands[i].Value)
		if objects[i], _ = value.(map[string]any); err != nil || objects[i] == nil {
			return nil, options, fmt.Errorf("the %s are not an object", name)
		}
	}
	for key, value := range objects[1] {
		if !slices.Contains(known, key) {
			return nil, options, fmt.Errorf("there is no option %q; %s", key, suggestOneOf(key, known))
		}
		if err := setFinderOption(&options, key, value); err != nil {
			return nil, options, err
		}
	}
	return objects[0], options, nil
}

func setFinderOption(options *targets.Options, key string, value any) error {
	ok, want := true, "a list of strings"
	switch {
	case value == nil:
	case key == "tool":
		options.Tool, ok = value.(string)
		want = "a string"
	case key == "commands":
		options.Commands, ok = stringList(value)
	case key == "schema":
		options.Schema, ok = value.(map[string]any)
		want = "an object"
	case key == "base_path":
		options.BasePath, _ = value.(string)
		ok, want = targets.IsAbsolute(options.BasePath), "an absolute path"
	case key == "include":
		options.Include, ok = stringList(value)
	case key == "exclude":
		options.Exclude, ok = stringList(value)
	}
	if !ok {
		return fmt.Errorf("the option %s must be %s", key, want)
	}
	return nil
}

func stringList(value any) (list []string, ok bool) {
	items, ok := value.([]any)
	for _, item := range items {
		if text, isString := item.(string); isString {
			list = append(list, text)
		}
	}
	return list, ok && len(list) == len(items)
}
