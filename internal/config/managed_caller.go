package config

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	osuser "os/user"
	"strconv"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file finds who a user is without asking them, for the managed rules that depend on it.

// getent is a variable for the tests.
var getent = "/usr/bin/getent"

// systemAccount returns the user as the system knows them, since they can set USER and HOME.
func systemAccount() (*osuser.User, error) {
	if os.Getuid() < 0 { // Windows, where no variable has a say
		return osuser.Current()
	}
	return accountOf(strconv.Itoa(os.Getuid()))
}

func accountOf(uid string) (*osuser.User, error) {
	account, err := osuser.LookupId(uid)
	if err == nil {
		return account, nil
	}
	// Without cgo, Go reads only /etc/passwd, which has no users of a directory such as LDAP.
	lookup := exec.Command(getent, "passwd", uid)
	lookup.Env = []string{}
	line, _ := lookup.Output()
	if fields := strings.Split(string(line), ":"); len(fields) == 7 {
		return &osuser.User{Uid: uid, Username: fields[0], HomeDir: fields[5]}, nil
	}
	return nil, err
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
