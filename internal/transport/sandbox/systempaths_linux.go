package sandbox

import (
	"slices"
	"sync"
)

// devices may be read and written by every server.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// systemPaths lists what every server may read. It names the parts of /etc one
// by one, since a server that runs as root owns the keys and passwords there.
var systemPaths = sync.OnceValue(func() []string {
	return slices.Concat(
		[]string{
			"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store", "/opt/google", "/opt/microsoft",
			"/proc", "/sys/devices", "/sys/bus", "/sys/class", "/sys/fs/cgroup", "/sys/kernel/mm",
			"/var/cache/fontconfig", "/var/lib/ca-certificates",
			"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ssl/ca-bundle.pem",
			"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf",
			"/etc/ssh/ssh_config", "/etc/ssh/ssh_config.d", "/etc/ssh/ssh_known_hosts", "/etc/opt/chrome",
		},
		entries("/etc",
			"ld.so.*", "ld-musl-*", "alternatives", "passwd", "group", "nsswitch.conf", "hosts", "host.conf", "hostname", "resolv.conf",
			"gai.conf", "services", "protocols", "networks", "localtime", "timezone", "locale.*", "*-release", "*_version",
			"mime.types", "magic", "shells", "terminfo", "inputrc", "profile", "profile.d", "bash.bashrc", "bashrc", "fonts", "xdg",
			"ca-certificates*", "crypto-policies", "gnutls", "gitconfig", "gitattributes",
			"python*", "perl", "php*", "java*", "chromium*", "firefox*", "vulkan", "glvnd", "drirc", "ImageMagick*",
		),
	)
})
