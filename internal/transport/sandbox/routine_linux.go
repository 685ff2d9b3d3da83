package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	// probed is what programs try in passing, and do without.
	probed = []string{
		"/dev/tty", "/dev/dri", "/dev/log", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/proc", "/sys",
		"/etc/machine-id", "/var/lib/dbus", "/run/dbus", "/run/udev", "/run/systemd/userdb", "/run/systemd/journal", "/var/lib/sss",
		"/var/cache/fontconfig", "/etc/udev", "/etc/selinux", "/usr/lib/chromium/extensions",
	}
	// homeCaches is what programs make for themselves under HOME, and so in the private home.
	homeCaches = []string{
		".npm", ".cache", ".node-gyp", ".bun/install", ".pki", ".fontconfig", ".fonts", ".icons", ".bashrc", ".profile", ".bash_profile",
		".local/share/uv", ".local/share/pki", ".local/share/fonts", ".local/share/pnpm",
		".config/chromium", ".config/google-chrome", ".config/google-chrome-for-testing", ".config/fontconfig", ".config/dconf", ".config/user-dirs.dirs",
	}
	// browsers are in a cache too, but a server does not fetch them by itself.
	browsers = []string{".cache/ms-playwright/chromium", ".cache/ms-playwright/firefox", ".cache/ms-playwright/webkit", ".cache/puppeteer"}
	// launcherSettings is what launchers look for in the working folder and above it.
	launcherSettings = []string{"package.json", ".npmrc", "node_modules", "pyproject.toml", "uv.toml", ".python-version", ".tool-versions"}
)

// routine tells the accesses that are not worth reporting, since nobody would want to grant them.
type routine struct {
	userHome, dir string
	// searchesDir is set if the command looks through its working folder before it starts the server.
	searchesDir bool
	// listed holds the folders of PATH, if the command lists them in search of an interpreter.
	listed []string
	// hasSharedMemory is set if the server has a /dev/shm of its own, or would have.
	hasSharedMemory bool
}

func (s *Sandbox) routine() routine {
	name := filepath.Base(s.command.Path)
	var listed []string
	if name == "uv" || name == "uvx" {
		for _, folder := range filepath.SplitList(lookupVariable(s.command.Env, "PATH")) {
			listed = append(listed, resolved(joinUnlessAbsolute(s.command.Dir, folder)))
		}
	}
	return routine{
		userHome: s.grants.userHome, dir: resolved(s.command.Dir), hasSharedMemory: s.hasOwnSharedMemory(), listed: listed,
		searchesDir: slices.Contains([]string{"npx", "npm", "pnpm", "uvx", "uv"}, name) ||
			strings.HasPrefix(name, "python") && (slices.Contains(s.command.Args, "-m") || slices.Contains(s.command.Args, "-c")),
	}
}

func (r routine) includes(kind Kind, path string) bool {
	name, isInHome := strings.CutPrefix(path, r.userHome+"/")
	switch {
	case withinAny(path, probed), strings.HasPrefix(path, "/tmp/hsperfdata_"), r.hasSharedMemory && within(path, "/dev/shm"):
		return true
	case isInHome && withinAny(name, homeCaches):
		return !slices.ContainsFunc(browsers, func(browser string) bool { return kind == Read && strings.HasPrefix(name, browser) })
	case kind != Read:
		isAboveCache := isInHome && slices.ContainsFunc(homeCaches, func(cache string) bool { return within(cache, name) })
		return isAboveCache || strings.Contains(path, "/__pycache__")
	}
	return slices.Contains([]string{"/", "/dev", "/etc"}, path) || slices.Contains(r.listed, path) ||
		r.searchesDir && (path == r.dir || within(r.dir, filepath.Dir(path)) && slices.Contains(launcherSettings, filepath.Base(path)))
}
