package local

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcphost/mcphost/internal/wire"
)

func TestStoredAnswersOpen(t *testing.T) {
	home := t.TempDir()
	t.Setenv("MCPHOST_HOME", home)
	sample, err := os.ReadFile("testdata/answers-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	folder := filepath.Join(home, "cache", "answers")
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "id.json"), sample, 0o600)); err != nil {
		t.Fatal(err)
	}
	memory := new(Library).Open("id", nil, slog.New(slog.DiscardHandler))
	request := wire.Parse([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}`), wire.Stats{}).Messages[0]
	if got := memory.recall(request); got == nil || string(got.Result.Raw()) != `{"tools":[{"name":"echo"}]}` {
		t.Errorf("got %+v", got)
	}
}
