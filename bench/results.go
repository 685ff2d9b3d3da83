package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/mcptest"
)

var plantedKey = mcptest.Token(1)

// makeResults returns the result of each tool.
func makeResults() (map[string][]byte, error) {
	source, sourceErr := fromGoRoot("net/http/*.go")
	prose, proseErr := fromGoRoot("cmd/compile/*.md")
	if err := errors.Join(sourceErr, proseErr); err != nil {
		return nil, err
	}
	return map[string][]byte{
		"small":  textResult(source[:40]),
		"64KiB":  withKey(source, 64<<10),
		"1MiB":   withKey(source, 1<<20),
		"10MiB":  withKey(source, 10<<20),
		"prose":  withKey(prose, 1<<20),
		"log":    withKey(accessLog(10_000), 1<<20),
		"values": tableResult(4 << 20),
	}, nil
}

// withKey repeats a text up to a size, and plants a key in the middle.
func withKey(text string, size int) []byte {
	planted := "// " + plantedKey + "\n"
	text = strings.Repeat(text, size/len(text)+1)[:size-len(planted)]
	middle := strings.LastIndexByte(text[:size/2], '\n') + 1
	return textResult(text[:middle] + planted + text[middle:])
}

// fromGoRoot joins the files of Go's own source that match a pattern, but for tests.
func fromGoRoot(pattern string) (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", err
	}
	files, err := filepath.Glob(filepath.Join(string(bytes.TrimSpace(root)), "src", pattern))
	var all []byte
	for _, name := range files {
		if err == nil && !strings.HasSuffix(name, "_test.go") {
			var text []byte
			text, err = os.ReadFile(name)
			all = append(all, text...)
		}
	}
	if err == nil && all == nil {
		err = fmt.Errorf("this installation of Go has no src/%s", pattern)
	}
	return string(all), err
}

func accessLog(lines int) string {
	var log strings.Builder
	for i := range lines {
		fmt.Fprintf(&log, `192.0.2.%d - - [12/Mar/2026:10:%02d:%02d +0000] "GET /api/items/%d?page=%d HTTP/1.1" 200 %d "https://example.com/" request_id=%s`+"\n",
			i%250, i/60%60, i%60, i*7, i%9, 500+i%4000, mcptest.Random(uint64(i), 16))
	}
	return log.String()
}

func textResult(text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, quoted)
}

// tableResult is what a database server returns: many small values.
func tableResult(size int) []byte {
	result := []byte(`{"content":[{"type":"text","text":"rows"}],"structuredContent":{"rows":[`)
	for i := 0; len(result) < size; i++ {
		result = fmt.Appendf(result, `{"id":%d,"name":"user %s","active":%t,"score":%d.5,"tags":["a","b"]},`,
			i, mcptest.Random(uint64(i), 6), i%3 == 0, i%100)
	}
	return append(result[:len(result)-1], "]}}"...)
}

// writeResults fills the server's folder.
func writeResults(dir string, results map[string][]byte) error {
	var tools []string
	for _, name := range slices.Sorted(maps.Keys(results)) {
		tools = append(tools, `{"name":"`+name+`","description":"Reads a file.","annotations":{"readOnlyHint":true},`+
			`"inputSchema":{"type":"object","properties":{"path":{"type":"string"}}}}`)
	}
	files := maps.Clone(results)
	files["initialize"] = []byte(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`)
	files["list"] = []byte(`{"tools":[` + strings.Join(tools, ",") + `]}`)
	err := os.Mkdir(dir, 0o700)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	return err
}

// checkReply makes sure that a reply holds the server's whole result, with the
// planted key masked if it should be, and nothing else changed.
func checkReply(reply, result []byte, masked bool) error {
	if masked {
		result = bytes.ReplaceAll(result, []byte(plantedKey), []byte("<github-pat>"))
		reply = []byte(mcptest.ShortMarkers(string(reply)))
	}
	if bytes.Contains(reply, result) {
		return nil
	}
	var got struct{ Result any } // the baseline spells it in its own way
	var want any
	if err := errors.Join(json.Unmarshal(reply, &got), json.Unmarshal(result, &want)); err != nil {
		return err
	}
	if !reflect.DeepEqual(got.Result, want) {
		return fmt.Errorf("the reply is not the expected result: %.300s", reply)
	}
	return nil
}
