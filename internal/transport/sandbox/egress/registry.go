package egress

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An ecosystem says how its launchers are told where packages come from.
type ecosystem struct {
	standard []string // hosts
	// Each is a flag or a variable. One of replace takes the standard registry's place, and one of add stands beside it.
	replace, add []string
}

func ecosystemOf(command []string) (e ecosystem, ok bool) {
	if len(command) == 0 {
		return e, false
	}
	hasWord := func(words ...string) bool {
		return slices.ContainsFunc(command[1:], func(word string) bool { return slices.Contains(words, word) })
	}
	npm := ecosystem{standard: []string{"registry.npmjs.org"}, replace: []string{"--registry", "npm_config_registry"}}
	pypi := []string{"pypi.org", "files.pythonhosted.org"}
	switch filepath.Base(command[0]) {
	case "npx", "pnpx":
		return npm, true
	case "npm", "pnpm":
		return npm, hasWord("exec", "x", "dlx")
	case "bunx", "bun":
		npm.replace = append(npm.replace, "BUN_CONFIG_REGISTRY")
		return npm, filepath.Base(command[0]) == "bunx" || hasWord("x")
	case "yarn":
		return ecosystem{standard: []string{"registry.yarnpkg.com", "registry.npmjs.org"}, replace: []string{"YARN_NPM_REGISTRY_SERVER"}}, hasWord("dlx")
	case "deno":
		return ecosystem{standard: []string{"jsr.io", "registry.npmjs.org"}, add: []string{"npm_config_registry", "JSR_URL"}}, true
	case "uvx", "uv":
		return ecosystem{
			standard: pypi,
			replace:  []string{"--default-index", "--index-url", "-i", "UV_DEFAULT_INDEX", "UV_INDEX_URL"},
			add:      []string{"--index", "--extra-index-url", "UV_INDEX", "UV_EXTRA_INDEX_URL"},
		}, true
	case "pipx":
		return ecosystem{standard: pypi, replace: []string{"--index-url", "-i", "PIP_INDEX_URL"}, add: []string{"PIP_EXTRA_INDEX_URL"}}, true
	case "go":
		return ecosystem{standard: []string{"proxy.golang.org", "sum.golang.org"}, replace: []string{"GOPROXY"}}, hasWord("run", "tool")
	case "dnx":
		return ecosystem{standard: []string{"api.nuget.org"}, replace: []string{"--source"}, add: []string{"--add-source"}}, true
	}
	return e, false
}

// registryGrants returns the hosts from which a launcher such as npx fetches the server.
func registryGrants(command, env []string) (grants []Grant) {
	if len(command) > 0 && filepath.Base(command[0]) == "env" {
		for command = command[1:]; len(command) > 0 && strings.Contains(command[0], "="); command = command[1:] {
			env = append(slices.Clip(env), command[0])
		}
	}
	e, ok := ecosystemOf(command)
	if !ok {
		return nil
	}
	for _, setting := range e.replace {
		if grants = grantsIn(valuesOf(setting, command, env)); grants != nil {
			break
		}
	}
	// The standard registry may be named outright, and has its files on a second host.
	if grants == nil || slices.ContainsFunc(grants, func(grant Grant) bool { return grant.name == e.standard[0] }) {
		for _, host := range e.standard {
			grants = append(grants, Grant{kind: oneName, name: host, port: httpsPort})
		}
	}
	for _, setting := range e.add {
		grants = append(grants, grantsIn(valuesOf(setting, command, env))...)
	}
	if slices.Contains(e.replace, "npm_config_registry") {
		for _, entry := range env {
			if name, value, _ := strings.Cut(strings.ToLower(entry), "="); strings.HasPrefix(name, "npm_config_@") && strings.HasSuffix(name, ":registry") {
				grants = append(grants, grantsIn([]string{value})...)
			}
		}
	}
	return grants
}

// withNpmRegistries adds the registries of the user's .npmrc, which the private home hides. npm
// would otherwise take a company's package from the public registry, where its name may be anyone's.
func withNpmRegistries(command, env []string) []string {
	if e, ok := ecosystemOf(command); !ok || !slices.Contains(e.replace, "npm_config_registry") || variable(env, "HOME") == "" {
		return env
	}
	text, _ := os.ReadFile(cmp.Or(variable(env, "npm_config_userconfig"), filepath.Join(variable(env, "HOME"), ".npmrc")))
	all := slices.Clone(env)
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		key, value, _ := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		if key != "registry" && (!strings.HasPrefix(key, "@") || !strings.HasSuffix(key, ":registry")) || variable(env, "npm_config_"+key) != "" {
			continue
		}
		value, _, _ = strings.Cut(strings.TrimSpace(value), " ") // a comment may follow
		if u, err := url.Parse(strings.Trim(value, `"'`)); err == nil && u.Host != "" {
			u.User = nil
			all = setVariables(all, "npm_config_"+key+"="+u.String())
		}
	}
	return all
}

func valuesOf(setting string, command, env []string) (values []string) {
	if setting[0] != '-' {
		return []string{variable(env, setting)}
	}
	for i, word := range command {
		if value, ok := strings.CutPrefix(word, setting+"="); ok {
			values = append(values, value)
		} else if word == setting && i+1 < len(command) {
			values = append(values, command[i+1])
		}
	}
	return values
}

// grantsIn finds the URLs in lists. uv lets a name and = stand before each.
func grantsIn(lists []string) (grants []Grant) {
	for _, text := range strings.FieldsFunc(strings.Join(lists, " "), func(r rune) bool { return strings.ContainsRune(" ,|\n", r) }) {
		scheme, rest, _ := strings.Cut(text, "://")
		if scheme = scheme[strings.LastIndex(scheme, "=")+1:]; scheme != "http" && scheme != "https" {
			continue
		}
		if grant, ok := grantForURL(scheme + "://" + rest); ok && (grant.kind == oneName || grant.kind == addresses) {
			grants = append(grants, grant)
		}
	}
	return grants
}
