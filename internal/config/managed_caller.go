package config

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	osuser "os/user"
	"runtime"
	"strconv"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file finds who a user is without asking them, for the managed rules that depend on it.

// These are variables for the tests.
var passwdFile, getent = "/etc/passwd", "/usr/bin/getent"

// systemAccount returns the user as the system knows them, since they can set USER and HOME.
// Without cgo, os/user believes those on Linux for anyone who is not in /etc/passwd, as with LDAP.
func systemAccount() (*osuser.User, error) {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return osuser.Current()
	}
	uid := strconv.Itoa(os.Getuid())
	list, _ := os.ReadFile(passwdFile)
	if account := findAccount(list, uid); account != nil {
		return account, nil
	}
	lookup := exec.Command(getent, "passwd", uid)
	lookup.Env = []string{}
	list, _ = lookup.Output()
	if account := findAccount(list, uid); account != nil {
		return account, nil
	}
	return nil, osuser.UnknownUserIdError(os.Getuid())
}

func findAccount(passwd []byte, uid string) *osuser.User {
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid && !strings.HasPrefix(line, "#") {
			return &osuser.User{Uid: uid, Username: fields[0], HomeDir: fields[5]}
		}
	}
	return nil
}

func accountHome() (string, error) {
	account, err := systemAccount()
	if err != nil {
		return "", fmt.Errorf("the system does not know this user's home folder (%w); write an absolute path", err)
	}
	return account.HomeDir, nil
}

// CheckCallers returns how someone other than an administrator could choose input.caller, or nil.
func (p *Plan) CheckCallers() error {
	switch s := p.Serve; {
	case s == nil:
		name := strconv.Itoa(os.Getuid())
		if account, err := systemAccount(); err == nil {
			name = account.Username
		}
		if id := (wire.Caller{}).ID(); id != name && id != strconv.Itoa(os.Getuid()) {
			return fmt.Errorf("the variable USER says %q, and the system does not; unset it", id)
		}
		return nil
	case s.NoAuth:
		return errors.New("with --no-auth nobody has a name; remove it")
	case s.Keys == "" && s.OIDC == nil:
		return errors.New(`you could add any key to the default file; give "serve" an administrator's file as "keys", or "oidc"`)
	}
	var errs []error
	for _, file := range []string{p.Serve.Keys, p.Serve.oidcOrigin} {
		if file != "" {
			errs = append(errs, checkOnlyAdministratorWrites(file))
		}
	}
	return errors.Join(errs...)
}
