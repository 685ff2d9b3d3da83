package plugins_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/mcphost/mcphost/plugins"
)

func Example() {
	// GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared ./testdata/goguest
	path, err := buildGoGuest()
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	plugin, err := plugins.Load(ctx, plugins.Options{Path: path, Timeout: time.Minute, Memory: 128 << 20, CacheDir: shared})
	if err != nil {
		log.Fatal(err)
	}
	defer plugin.Close()

	// This plugin hoards memory for one tool, and sorts the keys for another.
	for _, tool := range []string{"hoard", "reencode"} {
		meta := plugins.Meta{Point: "result", From: "server", Kind: "response", Method: "tools/call", Tool: tool}
		verdict, err := plugin.Filter(ctx, meta, []byte(`{"jsonrpc": "2.0", "id": 1, "result": {}}`))
		if err != nil {
			fmt.Println("refused:", err)
		} else if verdict.Action == plugins.Replace {
			fmt.Printf("replaced: %s\n", verdict.Output)
		}
	}
	// Output:
	// refused: out of memory: it needs more than 128 MiB; raise plugin_memory
	// replaced: {"id":1,"jsonrpc":"2.0","result":{}}
}
