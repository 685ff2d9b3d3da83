package egress

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGrantsAsPeopleWriteThem(t *testing.T) {
	for text, clean := range map[string]string{
		"api.github.com": "", " API.GitHub.com. ": "api.github.com", "*.example.com:8443": "", "*": "", "*:*": "", "*:22": "", "ask": "", "ASK": "ask", //nolint:gocritic // The spaces are the test.
		"localhost:5432": "", "app.localhost:3000": "localhost:3000", "127.0.0.1:*": "", "::1": "", "[::1]": "::1", "[2001:db8::1]:22": "",
		"::ffff:10.0.0.1": "10.0.0.1", "10.1.2.3/8": "10.0.0.0/8", "10.0.0.0/8:5432": "", "[fd00::/8]:22": "", "fd00::/8": "",
		"bücher.example": "xn--bcher-kva.example", "my_db:5432": "", "0.0.0.0:80": "127.0.0.1:80",
	} {
		grant, err := ParseGrant(text)
		if clean == "" {
			clean = text
		}
		if err != nil || grant.String() != clean {
			t.Errorf("%q gave %q, %v", text, grant, err)
		}
	}
}

func TestMistakesInGrantsSayWhatToWrite(t *testing.T) {
	for text, advice := range map[string]string{
		"":                                  "names no host",
		"https://api.github.com/repos?x=1":  "write api.github.com",
		"http://localhost:3000":             "write localhost:3000",
		"https://*.example.com":             "write *.example.com",
		"api.github.com/repos":              "write api.github.com",
		"example.com:8443/x":                "write example.com:8443",
		"postgres://u:hunter2@db.test:5432": "write db.test:5432",
		"git@github.com":                    "write github.com",
		"a.com,b.com":                       "each host",
		"a.com b.com":                       "each host",
		".example.com":                      "write *.example.com",
		"*example.com":                      "*.example.com",
		"api.*.com":                         "*.example.com",
		"*.localhost":                       "localhost:PORT",
		"5432":                              "localhost:5432",
		":5432":                             "localhost",
		"a.com:":                            "no valid port",
		"a.com:0":                           "no valid port",
		"a.com:65536":                       "no valid port",
		"a.com:80-90":                       "no valid port",
		"192.168.*":                         "10.0.0.0/8",
		"10.0.0.0/33":                       "10.0.0.0/8",
		"0x7f.0x1":                          "is not a host",
		`"a.com"`:                           "is not a host",
		"a..com":                            "is not a host",
		"a\x1b[2J.com":                      `\x1b`,
		strings.Repeat("a.", 200) + "com":   "is not a host",
	} {
		_, err := ParseGrant(text)
		if err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v; want %q", text, err, advice)
		}
	}
}

func TestWhatGrantsCover(t *testing.T) {
	for _, c := range []struct{ grants, allowed, refused string }{
		{"", "", "a.test:443 203.0.113.1:443 localhost:80"},
		{"a.test", "a.test:443 A.Test:80", "a.test:22 www.a.test:443 xa.test:443 b.test:443 203.0.113.9:443"},
		{"a.test:22", "a.test:22", "a.test:443"},
		{"a.test:*", "a.test:22 a.test:443", "other.test:22"},
		{"*.a.test", "www.a.test:443", "a.test:443 wwwa.test:443 www.a.test.other.test:443"},
		{"*", "other.test:443 203.0.113.50:80", "other.test:22 localhost:80 laptop:80 10.0.0.5:443"},
		{"localhost:5432", "localhost:5432 127.0.0.1:5432 [::1]:5432 [::ffff:127.0.0.1]:5432 0.0.0.0:5432", "localhost:5433 127.0.0.2:5432"},
		{"10.0.0.0/8:22", "10.1.2.3:22", "10.1.2.3:23 203.0.113.1:22"},
		{"db.corp:5432 ads.test", "10.0.0.5:5432", "10.0.0.5:443 127.0.0.1:443"}, // by /etc/hosts
	} {
		r := newRig(t, c.grants, Config{})
		for target := range strings.FieldsSeq(c.allowed) {
			if _, err := r.open(target); isDenial(err) {
				t.Errorf("%q refuses %s: %v", c.grants, target, err)
			}
		}
		r.zone["laptop"] = "127.0.0.1"
		for target := range strings.FieldsSeq(c.refused) {
			if _, err := r.open(target); !isDenial(err) {
				t.Errorf("%q lets %s pass: %v", c.grants, target, err)
			}
		}
	}
}

// These addresses are only judged. The rig dials none.
func TestWildcardsReachOnlyPublicAddresses(t *testing.T) {
	for address := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.1.1.1 172.16.0.1 192.168.1.1 100.64.0.1 169.254.7.7 224.0.0.1
		255.255.255.255 240.0.0.1 198.51.100.7 :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 ::ffff:0:10.0.0.1
		64:ff9b::10.0.0.1 64:ff9b::169.254.7.7 64:ff9b:1::1 2002:7f00:1::1 2001::1`) {
		r := newRig(t, "*:* *.a.test:*", Config{})
		r.zone["www.a.test"] = address
		if _, err := r.Admit(netip.AddrPortFrom(netip.MustParseAddr(address), 443)); !isDenial(err) {
			t.Errorf("%s is admitted", address)
		}
		if _, err := r.open("www.a.test:443"); !isDenial(err) || !isStandIn(r.find("www.a.test")[0]) {
			t.Errorf("a name for %s is admitted or resolved", address)
		}
		want(t, "dialled", r.list(&r.dialled), "")
	}
	for address := range strings.FieldsSeq("203.0.113.1 2001:db8::1 64:ff9b::203.0.113.1 198.18.0.5") {
		want(t, address, scopeOf(netip.MustParseAddr(address)), public)
	}
}

func TestPrivateAddressesNeedANameOrAnAddress(t *testing.T) {
	for _, c := range []struct{ grants, address, report string }{
		{"www.a.test", "10.0.0.9", ""},
		{"*.a.test 10.0.0.0/8", "10.0.0.9", ""},
		{"*.a.test", "10.0.0.9", "denied www.a.test:443 [www.a.test] a wildcard does not reach this machine or a private network"},
		{"www.a.test", "169.254.7.7", "denied www.a.test:443 [169.254.7.7] it leads to a link-local address, which only a grant of that address reaches"},
		{"www.a.test 169.254.7.7", "169.254.7.7", ""},
	} {
		r := newRig(t, c.grants, Config{})
		r.zone["www.a.test"] = c.address
		_, _ = r.open("www.a.test:443")
		want(t, c.grants, r.reported(), c.report)
	}
}

func TestRegistries(t *testing.T) {
	for _, c := range []struct{ command, env, want string }{
		{"/usr/bin/npx -y server", "", "registry.npmjs.org:443"},
		{"npx server", "NPM_CONFIG_REGISTRY=http://127.0.0.1:4873/", "127.0.0.1:4873"},
		{"npx --registry=https://u:p@flag.test/npm server", "npm_config_registry=https://env.test", "flag.test"},
		{"pnpm dlx @corp/server", "npm_config_@corp:registry=https://corp.test/", "registry.npmjs.org:443 corp.test"},
		{"env UV_INDEX_URL=https://own.test/simple uvx server", "", "own.test"},
		{"uvx --index corp=https://corp.test/simple server", "", "pypi.org:443 files.pythonhosted.org:443 corp.test"},
		{"pipx run server", "PIP_INDEX_URL=https://pypi.org/simple", "pypi.org pypi.org:443 files.pythonhosted.org:443"},
		{"go run example.com/server@latest", "GOPROXY=https://mods.test,direct", "mods.test"},
		{"npx server", "npm_config_registry=https://*", "registry.npmjs.org:443"},
		{"npm start", "", ""},
		{"node npx", "npm_config_registry=https://env.test", ""},
		{"", "", ""},
	} {
		var got []string
		for _, grant := range registryGrants(strings.Fields(c.command), strings.Fields(c.env)) {
			got = append(got, grant.String())
		}
		want(t, c.command, strings.Join(got, " "), c.want)
	}
}

func TestRegistriesOfTheUsersNpmrc(t *testing.T) {
	home := t.TempDir()
	const npmrc = "; registry=https://old.test\r\nregistry = \"https://me:pw@a.test/npm/\" ; ours\r\n@corp:registry=https://b.test\r\n" +
		"@set:registry=https://other.test\r\n//a.test/:_authToken=x\r\n"
	must(t, os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o600))
	r := newRig(t, "", Config{Command: []string{"npx", "server"}, Env: []string{"HOME=" + home, "npm_config_@set:registry=https://www.a.test"}})
	want(t, "the variables", fmt.Sprint(r.Environ()[2:]), "[npm_config_registry=https://a.test/npm/ npm_config_@corp:registry=https://b.test]")
	want(t, "the grants", fmt.Sprint(r.registry), "[a.test www.a.test b.test]")
}
