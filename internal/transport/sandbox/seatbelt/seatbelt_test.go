package seatbelt

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// rules returns the lines that a profile adds to the base, with the parameters filled in.
func rules(t *testing.T, profile Profile) []string {
	t.Helper()
	command, err := Command(profile, []string{"/bin/server", "-p", "x"})
	if err != nil {
		t.Fatal(err)
	}
	end := len(command) - 4
	if !slices.Equal(command[:2], []string{Program, "-p"}) || !slices.Equal(command[end:], []string{"--", "/bin/server", "-p", "x"}) {
		t.Fatalf("the command is %q", command)
	}
	text, ok := strings.CutPrefix(command[2], base)
	if !ok || strings.Count(command[2], "(") != strings.Count(command[2], ")") {
		t.Fatalf("the profile is malformed:\n%s", command[2])
	}
	values := map[string]string{}
	for pair := range slices.Chunk(command[3:end], 2) {
		name, value, _ := strings.Cut(pair[1], "=")
		values[pair[0]+` (param "`+name+`")`] = value
	}
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, regexp.MustCompile(`\(param "\w+"\)`).ReplaceAllStringFunc(strings.TrimSpace(line), func(use string) string { return values["-D "+use] }))
	}
	return lines
}

func TestGrantsAroundAndInsideAHiddenFolder(t *testing.T) {
	got := rules(t, Profile{Read: []string{"/u", "/u/state"}, Write: []string{"/u/state/home"}, Hidden: []string{"/u/state"}, ProxyPort: 8123})
	want := []string{
		"(allow file-read-data file-read-xattr (subpath /u))",
		"(deny file-read-data file-read-xattr file-write* (subpath /u/state))",
		"(deny network-outbound (remote unix-socket (subpath /u/state)))",
		"(deny file-write-unlink (literal /u))",
		"(allow file-read-data file-read-xattr (subpath /u/state/home))",
		"(allow file-write* (subpath /u/state/home))",
		"(allow network-bind network-inbound (local unix-socket (subpath /u/state/home)))",
		"(allow network-outbound (remote unix-socket (subpath /u/state/home)))",
		`(allow network-outbound (remote tcp "localhost:8123"))`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestBaseOpensNoWayOut(t *testing.T) {
	if got := rules(t, Profile{}); got != nil {
		t.Errorf("an empty profile has %q", got)
	}
	if !strings.HasPrefix(base, "(version 1)\n(deny default)\n") {
		t.Error("it does not deny by default")
	}
	// /System holds the data volume too, at /System/Volumes/Data.
	for _, word := range []string{"network", "file-write*", "SecurityServer", "securityd", "launchservices", "dnssd", "pasteboard", "appleevent", "procargs", `"/System"`, "/Users"} {
		if strings.Contains(base, word) {
			t.Errorf("it has %s", word)
		}
	}
}

func TestPathsStayText(t *testing.T) {
	plain, _ := Command(Profile{Write: []string{"/a"}}, []string{"x"})
	for _, name := range []string{`/a"))(allow default)`, "/a\n(allow default)", `/a\`, "/a;b", "/a=b", "/%s", "/é 日本", `/#"(.*)"`} {
		command, err := Command(Profile{Write: []string{name}}, []string{"x"})
		if err != nil || command[2] != plain[2] || command[4] != "PATH_0="+name {
			t.Errorf("%q gave %q, %v", name, command[3:], err)
		}
	}
	for _, name := range []string{"", "a", "~/a", "/a/../b", "/a/", "/a\x00b"} {
		if _, err := Command(Profile{Read: []string{name}}, []string{"x"}); err == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}
