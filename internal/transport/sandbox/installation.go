package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/proctree"
)

var (
	// prefixParts is what a program needs of the folder above its bin. The rest
	// may hold credentials, as in ~/.cargo.
	prefixParts = []string{"bin", "lib", "lib64", "libexec", "share", "include", "ssl", "conf", "etc/fonts", "conda-meta", "pyvenv.cfg"}
	// managerParts is the same for the folder above a version manager's shims.
	managerParts = []string{"shims", "bin", "lib", "libexec", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d", "nodenv.d"}

	projectMarkers   = []string{"package.json", "pyproject.toml", "requirements.txt", "setup.py", "deno.json", "Gemfile", "composer.json"}
	interpreters     = []string{"node", "nodejs", "bun", "tsx", "python", "python[23]*", "ruby", "perl", "php", "sh", "bash", "dash", "zsh"}
	runners          = []string{"deno", "java", "dotnet", "uv", "npx", "env"}
	scriptExtensions = []string{"*.js", "*.[cm]js", "*.ts", "*.[cm]ts", "*.py", "*.rb", "*.pl", "*.php", "*.sh", "*.jar", "*.dll"}
	trustVariables   = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"}
)

// An installation finds what a command must read in order to run, and grants it.
type installation struct {
	*grants
	command proctree.Command
	seen    map[string]bool // programs
}

func newInstallation(g *grants, command proctree.Command) *installation {
	return &installation{g, command, map[string]bool{}}
}

func (in *installation) addCommand() {
	for _, path := range programs(in.command) {
		in.addProgram(path)
		if len(shebang(path)) > 0 {
			in.addScript(path)
		}
	}
	if script := in.script(); script != "" {
		in.addScript(script)
	}
	for _, name := range trustVariables {
		if path := lookupVariable(in.command.Env, name); filepath.IsAbs(path) {
			in.add(path)
		}
	}
	if slices.ContainsFunc(in.command.Args, func(arg string) bool { return strings.Contains(arg, "playwright") }) {
		// Not the whole folder, which also holds browser profiles.
		for _, cache := range []string{".cache", "Library/Caches"} {
			in.addLinked(entries(filepath.Join(in.userHome, cache, "ms-playwright"), "chromium*", "firefox-*", "webkit-*", "ffmpeg-*")...)
		}
	}
}

// add grants a path, unless the server could have chosen where it leads.
func (in *installation) add(path string) {
	if exists(path) && in.replaceableLink(path) == "" && !in.isShared(resolved(path)) {
		in.imply(resolved(path))
	}
}

// addLinked is add for what programs look for under HOME.
func (in *installation) addLinked(paths ...string) {
	for _, path := range paths {
		if exists(path) {
			in.add(path)
			in.linked = append(in.linked, path)
		}
	}
}

func (in *installation) addNamed(name string) {
	if path, err := proctree.LookPath(name, in.command.Env, in.command.Dir); err == nil {
		in.addProgram(path)
	}
}

// addProgram grants an executable, its installation and its interpreter. Where
// the server could have chosen one of those, it must be a known interpreter.
func (in *installation) addProgram(path string) {
	target := resolved(path)
	if in.seen[path] || !isFile(target) {
		return
	}
	in.seen[path] = true
	if folder := filepath.Dir(path); in.replaceableLink(folder) == "" {
		in.addPrefix(resolved(folder)) // a virtual environment's python is a link out of it
	}
	isChosen := in.replaceableLink(path) != ""
	if !isChosen || isInterpreter(target) {
		in.imply(target)
		in.addPrefix(filepath.Dir(target))
	}
	if !isChosen {
		in.addModules(target)
	}
	if words := shebang(target); len(words) > 0 {
		names := words[:1]
		if filepath.Base(words[0]) == "env" {
			names = []string{words[0], programIn(words[1:])}
		}
		for _, name := range names {
			if isInterpreter(name) || !isChosen && !in.mayWrite(target) {
				in.addNamed(name)
			}
		}
	}
	switch filepath.Base(path) {
	case "npx", "npm", "pnpm", "yarn", "bunx":
		in.addNamed("node")
	case "uvx", "uv", "pipx":
		in.addNamed("uv")
		in.addNamed("python3")
		in.addLinked(entries(filepath.Join(in.userHome, ".local/share/uv/python"), "cpython-*", "pypy-*")...)
	}
}

func isInterpreter(path string) bool { return matchesAny(filepath.Base(path), interpreters) }

// addPrefix grants the installation that a program in folder belongs to.
func (in *installation) addPrefix(folder string) {
	prefix := filepath.Dir(folder)
	switch name := filepath.Base(folder); {
	case within(folder, "/usr"), in.isShared(prefix):
	case prefix == filepath.Join(in.userHome, ".local"):
		in.addLinked(entries(filepath.Join(prefix, "lib"), "python*")...) // pip install --user
	case name == "shims":
		for _, part := range managerParts {
			in.addLinked(filepath.Join(prefix, part))
		}
	case name == "bin":
		for _, part := range prefixParts {
			in.add(filepath.Join(prefix, part))
		}
		in.addVirtualEnvironment(prefix)
	case within(prefix, "/opt"):
		in.add(folder)
	}
}

// addVirtualEnvironment grants the Python behind one, and the sources of the
// packages that were installed in it as editable.
func (in *installation) addVirtualEnvironment(prefix string) {
	settings := head(filepath.Join(prefix, "pyvenv.cfg"))
	if settings == "" {
		return
	}
	in.addNamed(filepath.Join(prefix, "bin/python"))
	for line := range strings.Lines(settings) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
			in.addNamed(filepath.Join(strings.TrimSpace(value), "python3"))
		}
	}
	for _, lib := range entries(filepath.Join(prefix, "lib"), "python*") {
		for _, list := range entries(filepath.Join(lib, "site-packages"), "*.pth") {
			if in.replaceableLink(list) != "" || withinAny(resolved(list), in.writable()) {
				continue // the server could have written it
			}
			for line := range strings.Lines(head(list)) {
				if path := strings.TrimSpace(line); filepath.IsAbs(path) {
					in.add(path)
				}
			}
		}
	}
}

// script returns the file that the command has an interpreter run, or "".
func (in *installation) script() string {
	name, args := filepath.Base(in.command.Path), in.command.Args[1:]
	interprets := isInterpreter(name)
	if !interprets && !slices.Contains(runners, name) {
		return ""
	}
	dir := in.command.Dir
	if i := slices.Index(args, "--directory"); name == "uv" && i >= 0 && i+1 < len(args) {
		dir = joinUnlessAbsolute(dir, args[i+1])
		in.addProject(dir)
	}
	for i, arg := range args {
		if interprets && arg == "-m" {
			break // what follows are the module's own arguments
		}
		path := joinUnlessAbsolute(dir, arg)
		if isFile(path) && (interprets && i == 0 || matchesAny(filepath.Base(arg), scriptExtensions)) {
			return path
		}
	}
	return ""
}

// addScript grants a script, the project that it is part of, and its modules.
func (in *installation) addScript(path string) {
	if in.replaceableLink(path) != "" {
		return
	}
	path = resolved(path)
	in.add(path)
	in.addModules(path)
	const depth = 3 // as in project/build/src/main.js
	for folder, i := filepath.Dir(path), 0; i < depth && !in.isShared(folder); folder, i = filepath.Dir(folder), i+1 {
		if exists(filepath.Join(folder, "pyvenv.cfg")) || filepath.Base(folder) == "node_modules" || in.addProject(folder) {
			return
		}
	}
}

// addProject grants a folder if it is the root of a project.
func (in *installation) addProject(folder string) bool {
	isProject := !in.isShared(resolved(folder)) &&
		slices.ContainsFunc(projectMarkers, func(name string) bool { return isFile(filepath.Join(folder, name)) })
	if isProject {
		in.add(folder)
	}
	return isProject
}

// addModules grants the folders in which Node looks for what a file imports.
func (in *installation) addModules(path string) {
	if !strings.Contains(path, "/node_modules/") && !matchesAny(filepath.Base(path), []string{"*.*js", "*.*ts"}) {
		return
	}
	for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) {
		in.add(filepath.Join(folder, "node_modules"))
		in.add(filepath.Join(folder, "package.json"))
	}
}

// isShared reports whether a folder holds all kinds of things, whatever was installed in it.
func (in *installation) isShared(folder string) bool {
	if within(in.userHome, folder) || slices.Contains([]string{"/", "/tmp", "/var", "/var/tmp", "/etc", "/root", "/private/tmp"}, folder) {
		return true
	}
	if homes := []string{"/home", "/Users"}; slices.Contains(homes, folder) || slices.Contains(homes, filepath.Dir(folder)) {
		return true
	}
	return filepath.Dir(folder) == in.userHome && slices.Contains([]string{"Desktop", "Documents", "Downloads", "Library", ".config", ".cache"}, filepath.Base(folder))
}

func joinUnlessAbsolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// shebang returns the words of a script's #! line.
func shebang(path string) []string {
	line, _, _ := strings.Cut(head(path), "\n")
	if rest, isScript := strings.CutPrefix(line, "#!"); isScript {
		return strings.Fields(rest)
	}
	return nil
}

// head returns the beginning of a regular file, or "".
func head(path string) string {
	if !isFile(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 4096))
	return string(text)
}
