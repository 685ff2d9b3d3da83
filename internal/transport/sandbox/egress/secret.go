package egress

import (
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// shortestSecret keeps ordinary text from being taken for an echo.
const shortestSecret = 8

// A Secret is a variable whose value only the named hosts see.
type Secret struct {
	name  string
	hosts []Grant
}

// ParseSecret reads the two sides of --sandbox-secret.
func ParseSecret(name string, hosts []string) (Secret, error) {
	// What is not a name may be the secret itself, so it is not quoted.
	if name == "" || len(name) > 64 || strings.ContainsFunc(name, func(r rune) bool { return r == '-' || isNotOfName(r) }) || knownPrefix(name) != "" {
		return Secret{}, errors.New("a secret is given by the name of its variable, without $, as in GITHUB_TOKEN=api.github.com")
	}
	if len(hosts) == 0 {
		return Secret{}, fmt.Errorf("%s has no host; name the one that may see it, as in %[1]s=api.github.com", name)
	}
	secret := Secret{name: name}
	for _, host := range hosts {
		if knownPrefix(host) != "" && !strings.Contains(host, ".") {
			return Secret{}, fmt.Errorf("%s is followed by what looks like its value; set the variable in the server's environment, and name here the host that may see it", name)
		}
		grant, err := ParseGrant(host)
		if err != nil {
			return Secret{}, fmt.Errorf("the host of %s: %w", name, err)
		}
		if grant.kind == everyHost || grant.kind == askPerson || grant.kind == addresses && !grant.prefix.IsSingleIP() ||
			grant.kind == subdomains && !strings.Contains(grant.name, ".") {
			return Secret{}, fmt.Errorf("%s cannot be for %s, or the server could send it anywhere; name its host", name, grant)
		}
		secret.hosts = append(secret.hosts, grant)
	}
	return secret, nil
}

func (s Secret) hasHost(host string, port uint16) bool {
	return slices.ContainsFunc(s.hosts, func(grant Grant) bool {
		return grant.hasPort(port) && (grant.hasName(host) || grant.hasAddress(addressOf(host)))
	})
}

type heldSecret struct {
	Secret
	value, placeholder string
}

// A vault holds the secrets of one run, and the authority that lets the gateway read the requests for their hosts.
type vault struct {
	secrets   []heldSecret
	authority *authority
	roots     func() *x509.CertPool
	folder    string
	variables []string
}

func newVault(config Config) (*vault, error) {
	v := &vault{roots: sync.OnceValue(func() *x509.CertPool { return trustedRoots(config.Env) })}
	var hosts []Grant
	for _, secret := range config.Secrets {
		var value string
		for _, entry := range config.Env {
			if rest, ok := strings.CutPrefix(entry, secret.name+"="); ok {
				value = strings.TrimSpace(rest)
			}
		}
		switch {
		case value == "":
			return nil, fmt.Errorf("the secret %s is not set; set it in the server's environment", secret.name)
		case len(value) < shortestSecret:
			return nil, fmt.Errorf("the secret %s has fewer than %d characters, so it cannot be told from other text; use a longer one", secret.name, shortestSecret)
		case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }):
			return nil, fmt.Errorf("the secret %s has a line break or a control character, so it cannot be sent in a header; give it to the server as an ordinary variable", secret.name)
		}
		held := heldSecret{secret, value, newPlaceholder(value)}
		if i := slices.IndexFunc(v.secrets, func(other heldSecret) bool { return other.value == value }); i >= 0 {
			held.placeholder = v.secrets[i].placeholder
		}
		v.secrets, hosts = append(v.secrets, held), append(hosts, secret.hosts...)
	}
	// One secret may hold another.
	slices.SortStableFunc(v.secrets, func(a, b heldSecret) int { return len(b.value) - len(a.value) })
	var err error
	if v.authority, err = newAuthority(hosts); err != nil {
		return nil, err
	}
	if v.folder, v.variables, err = writeBundles(config.Folder, config.Env, v.authority.pem()); err != nil {
		return nil, fmt.Errorf("the certificates for the server's secrets cannot be written: %w", err)
	}
	return v, nil
}

// knownPrefix returns the public start of a token, by which some servers tell its kind.
func knownPrefix(value string) string {
	for prefix := range strings.FieldsSeq("github_pat_ ghp_ gho_ ghu_ ghs_ glpat- xoxb- xoxp- xapp- sk-ant- sk-proj- sk- sk_live_ sk_test_ rk_live_ rk_test_ ntn_ lin_api_ hf_ npm_ sntryu_") {
		if strings.HasPrefix(value, prefix) && len(value) >= len(prefix)+2*shortestSecret {
			return prefix
		}
	}
	return ""
}

// newPlaceholder is as long as the value, so that swapping an echo changes no length.
func newPlaceholder(value string) string {
	placeholder := knownPrefix(value)
	for len(placeholder) < len(value) {
		placeholder += rand.Text()
	}
	return placeholder[:len(value)]
}

func (v *vault) hasHost(host string, port uint16) bool {
	return v != nil && slices.ContainsFunc(v.secrets, func(secret heldSecret) bool { return secret.hasHost(host, port) })
}

// conceal puts placeholders for the secrets in texts.
func (v *vault) conceal(texts []string) []string {
	var pairs []string
	for _, secret := range v.secrets {
		pairs = append(pairs, secret.value, secret.placeholder)
	}
	replacer, concealed := strings.NewReplacer(pairs...), make([]string, len(texts))
	for i, text := range texts {
		concealed[i] = replacer.Replace(text)
	}
	return concealed
}

func (v *vault) close() error { return os.RemoveAll(v.folder) }
