// The race detector would make this one goroutine take minutes.
//go:build !race

package secrets

import (
	"strings"
	"testing"
)

func TestStandardLibraryHoldsOnlyTestKeys(t *testing.T) {
	s, files := newScanner(t, Options{}), 0
	eachSourceFile(t, ".", func(name string, text []byte) {
		files++
		found, err := s.Find(t.Context(), text)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range found {
			if m.Rule != privateKeyID || !strings.Contains(name, "test") {
				t.Errorf("%s: %s: %.80q", name, m.Rule, text[m.Start:m.End])
			}
		}
	})
	if files < 1000 {
		t.Errorf("read only %d files", files)
	}
}
