package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/secrets"
)

const (
	defaultBundlePoll = time.Minute
	minBundlePoll     = 100 * time.Millisecond
)

// OPA names a service that takes status reports and decision logs in OPA's formats.
type OPA struct {
	URL           string
	Labels        map[string]string
	HeadersHelper string // a shell command that prints headers
	Dir           string // where that runs
	Partial       bool   // it is from a file that --config names, so the user's other servers are not reported
}

// IsURL reports whether a policy source is a bundle to download.
func IsURL(source string) bool {
	scheme, _, found := strings.Cut(source, "://")
	return found && len(scheme) > 1 && !strings.ContainsAny(scheme, `/\`)
}

func (r *reader) opa(n dialect.Node) *OPA {
	o := &OPA{Labels: map[string]string{}, Dir: filepath.Dir(r.path), Partial: r.foreign}
	for _, m := range r.known(n, "opa", []string{"url", "labels", "headersHelper"}) {
		switch m.Name {
		case "url":
			o.URL = r.checked(m.Value, func(address string) (string, error) {
				_, err := SecureURL(address)
				return address, err
			})
		case "labels":
			for _, label := range r.object(m.Value) {
				if slices.Contains([]string{"id", "version", "user", "host"}, label.Name) {
					r.mistake(label.Key, "mcphost sets the label %q itself; choose another name", label.Name)
				}
				o.Labels[label.Name] = r.scalar(label.Value).text
			}
		case "headersHelper":
			o.HeadersHelper = r.literal(m.Value)
		}
	}
	if n.Kind() == '{' && !n.Get("url").IsSet() {
		r.mistake(n, `this needs "url", the address under which the service has /status and /logs`)
	}
	return o
}

func (r *reader) bundlePoll(n dialect.Node) time.Duration {
	interval, err := time.ParseDuration(n.Text())
	if err != nil || interval < minBundlePoll {
		r.mistake(n, `this must be a time such as "60s", and at least %v`, minBundlePoll)
	}
	return interval
}

// checkFleet refuses a bundle that could not be verified, and decisions that could not be queued.
func (p *Plan) checkFleet() error {
	if p.OPA != nil && p.Audit == "off" {
		return errors.New(`the decisions for "opa" wait in the audit log, which is off; switch it on, or remove "opa"`)
	}
	for _, s := range append([]Server{p.Own}, p.Servers...) {
		for _, policies := range s.AllPolicies() {
			if err := policies.checkURLs(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p Policies) checkURLs() error {
	for _, source := range p.Sources {
		if !IsURL(source) {
			continue
		}
		name := secrets.MaskURL(source)
		_, err := SecureURL(source)
		switch {
		case err != nil:
			return fmt.Errorf("the policy %s: %w", name, err)
		case p.Project:
			return fmt.Errorf("the policy %s could change after you have trusted the project; move it to your own config.jsonc", name)
		case p.BundleKey == "":
			return fmt.Errorf(`the policy %s is downloaded, so it must be signed; give the public key as "bundle_key" beside it, or with --bundle-key`, name)
		case p.Managed && isSharedSecret(p.BundleKey):
			return fmt.Errorf("%s is not a public key in PEM, and each user could sign a bundle with a secret that they can read; sign %s with an RSA or ECDSA key", p.BundleKey, name)
		}
	}
	return nil
}

// isSharedSecret leaves a key that cannot be read to whatever loads it.
func isSharedSecret(keyFile string) bool {
	key, err := dialect.ReadFile(keyFile)
	return err == nil && !strings.Contains(dialect.Decode(key), "-----BEGIN ")
}
