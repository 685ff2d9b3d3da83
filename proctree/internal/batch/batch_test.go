package batch

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const prefix = `cmd.exe /d /e:on /v:off /s /c "`

func TestIsScript(t *testing.T) {
	for path, want := range map[string]bool{`C:\npx.cmd`: true, `A.BAT`: true, `a.cmd. .`: true, `a.cmd.exe`: false, `cmd`: false} {
		if IsScript(path) != want {
			t.Errorf("IsScript(%q) = %v", path, !want)
		}
	}
}

func TestCommandLine(t *testing.T) {
	got, err := CommandLine(`C:\Program Files\npx.cmd`, []string{"-y", "@scope/pkg", "", "a&b", "^", "50%", "a=b", `C:\my dir\`, "!x!"})
	want := prefix + `"C:\Program Files\npx.cmd" -y @scope/pkg "" "a&b" "^" "50%" "a=b" "C:\my dir\\" "!x!""`
	if got != want || err != nil {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestRefusals(t *testing.T) {
	for says, words := range map[string][]string{
		"argument 2 contains a double quote":       {"a.cmd", "ok", `secret"&calc`},
		"argument 1 contains a line break":         {"a.cmd", "secret\nb"},
		"argument 1 contains the command's second": {"a.cmd", "%secret%"},
		"argument 2 contains the command's second": {"a.cmd", "%secret", "b%"},
		"its path contains the command's second":   {`C:\%OS%\a.cmd`},
		"longer than cmd.exe allows":               {"a.cmd", strings.Repeat("x", maxLine)},
	} {
		_, err := CommandLine(words[0], words[1:])
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAcceptedArgumentsArriveIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringOfN(rapid.RuneFrom([]rune(`ab é\\\  &|<>^()!,;=%"`)), 0, 5, -1)
		args := rapid.SliceOfN(word, 0, 4).Draw(t, "args")
		line, err := CommandLine("a.cmd", args)
		all := strings.Join(args, "")
		if unsafe := strings.Contains(all, `"`) || strings.Count(all, "%") > 1; unsafe != (err != nil) {
			t.Fatalf("error %v", err)
		}
		if err != nil {
			return
		}
		line = strings.TrimSuffix(strings.TrimPrefix(line, prefix), `"`)
		for i, stretch := range strings.Split(line, `"`) {
			if i%2 == 0 && strings.ContainsAny(stretch, "&|<>^(),;=") {
				t.Fatalf("cmd.exe would interpret %q in %s", stretch, line)
			}
		}
		if got := splitAsTheCRuntime(line)[1:]; !slices.Equal(got, args) {
			t.Fatalf("%s arrives as %q", line, got)
		}
	})
}

// splitAsTheCRuntime models how the program behind a script reads %*.
func splitAsTheCRuntime(line string) (words []string) {
	word, backslashes, inQuotes := "", 0, false
	for _, r := range line + " " {
		switch {
		case r == '\\':
			backslashes++
			continue
		case r == '"':
			word += strings.Repeat(`\`, backslashes/2) + strings.Repeat(`"`, backslashes%2)
			inQuotes = inQuotes != (backslashes%2 == 0)
		case r == ' ' && !inQuotes:
			words, word = append(words, word+strings.Repeat(`\`, backslashes)), ""
		default:
			word += strings.Repeat(`\`, backslashes) + string(r)
		}
		backslashes = 0
	}
	return words
}
