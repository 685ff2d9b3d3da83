package suggest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/mcphost/mcphost/internal/state"
)

// Lists of places, in which ~ is the user's home.
const (
	credentialNames = ".ssh .gnupg .aws .azure .kube .docker .password-store .netrc .npmrc .pypirc .pgpass .my.cnf .git-credentials .vault-token"
	credentialPaths = `~/.config/gcloud ~/.config/gh ~/.config/hub ~/.config/glab-cli ~/.config/git/credentials ~/.config/op ~/.config/1Password
		~/.config/rclone ~/.config/doctl ~/.config/sops ~/.config/containers ~/.config/github-copilot ~/.config/Claude ~/.config/Code ~/.config/Cursor
		~/.config/google-chrome ~/.config/chromium ~/.config/BraveSoftware ~/.config/microsoft-edge ~/.mozilla ~/.thunderbird
		~/.local/share/keyrings ~/.local/share/kwalletd ~/.cargo/credentials ~/.cargo/credentials.toml ~/.gem/credentials ~/.m2/settings.xml
		~/.gradle/gradle.properties ~/.terraform.d ~/.oci ~/.yarnrc.yml ~/.claude ~/.claude.json ~/.codex ~/.gemini ~/.cursor ~/.mcp-auth
		~/.bash_history ~/.zsh_history ~/.Xauthority ~/.cache/huggingface/token ~/Library/Keychains ~/Library/Cookies
		/etc/shadow /etc/gshadow /etc/sudoers /etc/sudoers.d /etc/ssh /etc/ssl/private /etc/pki/tls/private /etc/letsencrypt /etc/kubernetes
		/run/secrets /run/credentials`
	// The private home has its own of these.
	cachePaths = `~/.cache ~/.npm ~/.pki ~/.local/share/pki ~/.bun/install/cache ~/.yarn/berry ~/.local/share/uv/tools ~/.local/share/pnpm/store
		~/.local/state/pnpm ~/.local/pipx/.cache ~/.local/state/pipx ~/.config/go/telemetry ~/go/pkg ~/Library/Caches`
	// What is written there runs outside the sandbox.
	programPaths = `~/.bashrc ~/.bash_profile ~/.bash_login ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile ~/.gitconfig ~/.config/git ~/.config/fish
		~/.config/autostart ~/.config/systemd ~/.local/bin ~/bin ~/Library/LaunchAgents /etc /usr /bin /sbin /lib /lib64 /boot /sys /var/spool`
	socketPaths = "/run /var/run /tmp/.X11-unix /tmp/.ICE-unix ~/.colima ~/.orbstack ~/.rd"
	// These hold the files of many programs.
	sharedPaths = `/dev /etc /home /media /mnt /opt /root /srv /tmp /usr /var /var/cache /var/lib /var/log /var/tmp /Applications /Library /Users /Volumes
		~/.config ~/.local ~/.local/share ~/.local/state ~/Library`
	// These are proposed only if the server used the folder itself.
	personalPaths = "~/Desktop ~/Documents ~/Downloads ~/Pictures"
)

// places knows which paths are not to be proposed. All its paths have their links resolved.
type places struct {
	home                                                          string
	credentials, caches, programs, sockets, shared, personal, own []string
}

func newPlaces() *places {
	p := new(places)
	if home, err := os.UserHomeDir(); err == nil {
		p.home = resolved(home)
	}
	expand := func(list string) (paths []string) {
		for path := range strings.FieldsSeq(list) {
			if rest, ok := strings.CutPrefix(path, "~"); ok && p.home != "" {
				path = filepath.Join(p.home, rest)
			}
			paths = append(paths, resolved(path))
		}
		return paths
	}
	p.credentials = expand(credentialPaths + " ~/" + strings.ReplaceAll(credentialNames, " ", " ~/"))
	p.caches, p.programs, p.sockets = expand(cachePaths), expand(programPaths), expand(socketPaths)
	p.shared, p.personal = expand(sharedPaths), expand(personalPaths)
	p.shared = append(p.shared, resolved(os.TempDir()), filepath.Join(p.home, "Library", "Application Support"))
	for _, find := range []func() (string, error){state.Folder, state.ConfigFolder, state.CacheFolder} {
		if path, err := find(); err == nil {
			p.own = append(p.own, resolved(path))
		}
	}
	return p
}

// objection says why a path is not to be proposed, or returns "".
func (p *places) objection(kind Kind, path string) string {
	holds := func(places []string) bool {
		return slices.ContainsFunc(places, func(place string) bool { return within(place, path) })
	}
	switch {
	case strings.Contains(path, "${") || strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "its name would not be read as it is written"
	case within(p.home, path):
		return "that would grant your whole home folder"
	case withinAny(path, p.own) || holds(p.own):
		return "mcphost keeps its own files there"
	case withinAny(path, p.credentials) || hasCredentialName(path):
		return "it holds credentials"
	case isSocket(path) || withinAny(path, p.sockets) && (kind == Write || slices.Contains(p.sockets, path)) || kind == Write && holdsSocket(path):
		return "through a daemon's socket, the server could act outside the sandbox"
	case holds(p.shared) || holds(p.credentials) || holds(p.sockets) || isHome(path):
		return "other programs keep their files there"
	case kind == Write && (withinAny(path, p.programs) || holds(p.programs)):
		return "what is written there may run outside the sandbox"
	case kind == Write && within(path, "/dev") && !within(path, "/dev/shm"):
		return "it is a device"
	}
	return ""
}

// mayWidenTo reports whether a folder may be proposed for the sake of what is in it.
func (p *places) mayWidenTo(kind Kind, folder string) bool {
	return !slices.Contains(p.personal, folder) && p.objection(kind, folder) == ""
}

func hasCredentialName(path string) bool {
	name := filepath.Base(path)
	if name == ".env" || strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, "id_rsa") || strings.HasPrefix(name, "id_ed25519") {
		return true
	}
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(part string) bool {
		return slices.Contains(strings.Fields(credentialNames), part)
	})
}

// isHome recognises the home of another user, or a copy of one.
func isHome(folder string) bool {
	return filepath.Dir(folder) == "/home" || slices.ContainsFunc([]string{".ssh", ".gnupg", ".aws", ".kube"}, func(name string) bool {
		return exists(filepath.Join(folder, name))
	})
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeSocket != 0 || err != nil && (filepath.Ext(path) == ".sock" || filepath.Ext(path) == ".socket")
}

func holdsSocket(folder string) bool {
	if !isFolder(folder) {
		return false
	}
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Type()&fs.ModeSocket != 0 })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && folder != "" && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(folder[len(folder)-1]))
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

// short writes the home folder as ~.
func (p *places) short(path string) string {
	if within(path, p.home) && filepath.Dir(p.home) != p.home {
		return "~" + path[len(p.home):]
	}
	return path
}
