// Package seatbelt writes the profile that confines a server on macOS.
package seatbelt

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Program applies a profile. It is not looked for on PATH, where a server may have put another.
const Program = "/usr/bin/sandbox-exec"

// A Profile says what a server may reach besides the system's own files. Its paths are
// absolute and have no links in them, since Seatbelt judges what a path resolves to.
type Profile struct {
	// What may be written may also be read, and a Unix socket there may be connected to.
	Read, Write []string
	// Hidden folders are out of reach, except for grants that lie inside them.
	Hidden []string
	// ProxyPort is the one port of loopback that may be connected to. With 0 there is none.
	ProxyPort uint16
}

// base lets ordinary programs start. It has no service that would act for the server,
// such as the keychain, the pasteboard, Launch Services or the name resolver.
const base = `(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "net.routetable.") (sysctl-name-prefix "sysctl.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.maxfiles" "kern.maxfilesperproc" "kern.maxproc" "kern.ngroups"
    "kern.secure_kernel" "kern.usrstack64" "kern.version" "kern.ipc.somaxconn" "vm.loadavg"))
(allow ipc-posix-sem)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.trustd" "com.apple.trustd.agent" "com.apple.system.opendirectoryd.libinfo"
  "com.apple.system.opendirectoryd.membership" "com.apple.system.notification_center" "com.apple.system.logger"
  "com.apple.logd" "com.apple.bsd.dirhelper"))
(allow file-read-data file-read-xattr (literal "/")
  (subpath "/System/Library") (subpath "/System/Cryptexes") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/usr/bin") (subpath "/usr/sbin") (subpath "/usr/lib") (subpath "/usr/libexec") (subpath "/usr/share") (subpath "/bin") (subpath "/sbin")
  (subpath "/Library/Apple") (subpath "/Library/Frameworks") (subpath "/Library/Developer/CommandLineTools") (subpath "/Applications/Xcode.app")
  (subpath "/opt/homebrew/Cellar") (subpath "/opt/homebrew/opt") (subpath "/opt/homebrew/lib") (subpath "/opt/homebrew/bin")
  (subpath "/opt/homebrew/share") (subpath "/opt/homebrew/etc/ca-certificates") (subpath "/opt/homebrew/etc/openssl@3")
  (subpath "/usr/local/Cellar") (subpath "/usr/local/opt") (subpath "/usr/local/lib") (subpath "/usr/local/bin")
  (subpath "/usr/local/share") (subpath "/usr/local/etc/ca-certificates") (subpath "/usr/local/etc/openssl@3")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/dyld") (subpath "/private/var/select")
  (literal "/private/etc/ssl/cert.pem" "/private/etc/ssl/openssl.cnf" "/private/etc/hosts" "/private/etc/passwd" "/private/etc/group"
    "/private/etc/services" "/private/etc/protocols" "/private/etc/localtime" "/dev/random" "/dev/urandom" "/dev/autofs_nowait"))
(allow file-read-data file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper"))
(allow file-read-data file-write-data (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
`

// Command returns the command that runs argv under the profile. Paths are passed as
// parameters, so that no character in one can be taken for part of the profile.
func Command(profile Profile, argv []string) ([]string, error) {
	if len(argv) == 0 {
		return nil, errors.New("there is no command to confine")
	}
	for _, name := range slices.Concat(profile.Read, profile.Write, profile.Hidden) {
		if !path.IsAbs(name) || path.Clean(name) != name || strings.ContainsRune(name, 0) {
			return nil, fmt.Errorf("cannot grant %q: it is not a clean, absolute path", name)
		}
	}
	w := new(writer)
	w.text.WriteString(base)
	isHidden := func(name string) bool {
		return slices.ContainsFunc(profile.Hidden, func(folder string) bool { return within(name, folder) })
	}
	// The last rule that matches wins.
	w.grant(profile, func(name string) bool { return !isHidden(name) })
	for _, folder := range profile.Hidden {
		w.rule("(deny file-read-data file-read-xattr file-write* (subpath %s))", folder)
		w.rule("(deny network-outbound (remote unix-socket (subpath %s)))", folder)
		// Rules go by path, so renaming a folder above would bring it into view.
		for above := path.Dir(folder); above != "/"; above = path.Dir(above) {
			w.rule("(deny file-write-unlink (literal %s))", above)
		}
	}
	w.grant(profile, func(name string) bool { return isHidden(name) && !slices.Contains(profile.Hidden, name) })
	if profile.ProxyPort != 0 {
		fmt.Fprintf(&w.text, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", profile.ProxyPort)
	}
	command := []string{Program, "-p", w.text.String()}
	for i, value := range w.parameters {
		command = append(command, "-D", fmt.Sprintf("PATH_%d=%s", i, value))
	}
	return slices.Concat(command, []string{"--"}, argv), nil
}

type writer struct {
	text       strings.Builder
	parameters []string
}

// rule writes a line in which %s stands for a path.
func (w *writer) rule(format, name string) {
	if !slices.Contains(w.parameters, name) {
		w.parameters = append(w.parameters, name)
	}
	fmt.Fprintf(&w.text, format+"\n", fmt.Sprintf(`(param "PATH_%d")`, slices.Index(w.parameters, name)))
}

// grant names the operations as the rules for hidden folders do, since a rule for one operation beats a wildcard.
func (w *writer) grant(profile Profile, include func(string) bool) {
	for _, name := range slices.Concat(profile.Read, profile.Write) {
		if include(name) {
			w.rule("(allow file-read-data file-read-xattr (subpath %s))", name)
		}
	}
	for _, name := range profile.Write {
		if include(name) {
			w.rule("(allow file-write* (subpath %s))", name)
			w.rule("(allow network-bind network-inbound (local unix-socket (subpath %s)))", name)
			w.rule("(allow network-outbound (remote unix-socket (subpath %s)))", name)
		}
	}
}

func within(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}
