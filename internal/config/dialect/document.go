// Package dialect reads the JSON files in which clients list their MCP servers:
// where each client keeps the entries, and how it spells their parts.
package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mcphost/mcphost/internal/lazyregexp"
)

const (
	maxBytes  = 64 << 20 // Claude Code keeps its history in the same file
	maxValues = 1_000_000
	maxDepth  = 1000
)

// A Document is a parsed file of JSON with comments.
type Document struct {
	Path string
	Text string // in UTF-8, without a byte order mark; the offsets of nodes are into it
	Root Node   // an object, or absent if the file holds only space and comments

	lineStarts []int
}

// ReadFile reads a regular file. It never waits on a pipe, and its error does not repeat the path.
func ReadFile(path string) ([]byte, error) {
	var content []byte
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case info.Size() > maxBytes:
		err = fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	default:
		content, err = os.ReadFile(path)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return content, err
}

// Decode returns a file's content as text, going by its byte order mark.
func Decode(content []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // what is invalid is replaced
	return string(text)
}

// Parse parses a file's content. Its error says where, and quotes no value.
func Parse(path string, content []byte) (*Document, error) {
	d := &Document{Path: path, Text: Decode(content), lineStarts: []int{0}}
	d.Root.doc = d
	for i, r := range d.Text {
		if r == '\n' {
			d.lineStarts = append(d.lineStarts, i+1)
		} else if r == 0 || r == utf8.RuneError && !strings.HasPrefix(d.Text[i:], string(r)) {
			return nil, d.errorAt(i, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	if err := d.checkBounds(); err != nil {
		return nil, err
	}
	root, err := hujson.Parse([]byte(d.Text + "\n")) // a last comment needs its line to end
	switch {
	case err != nil && root.Value == nil && root.StartOffset > len(d.Text):
		return d, nil
	case err != nil:
		return nil, d.syntaxError(err)
	case root.Value.Kind() != '{':
		return nil, d.errorAt(root.StartOffset, `the file must hold an object, as in {"mcpServers": {…}}`)
	}
	d.Root.value = &root
	return d, nil
}

// checkBounds refuses what would overflow the parser's stack, or take it gigabytes.
func (d *Document) checkBounds() error {
	text, depth, values, closer := d.Text, 0, 0, ""
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case closer == `"` && rest[0] == '\\':
			i++
		case closer != "":
			if strings.HasPrefix(rest, closer) {
				i, closer = i+len(closer)-1, ""
			}
		case rest[0] == '"':
			closer = `"`
		case strings.HasPrefix(rest, "//"):
			closer = "\n"
		case strings.HasPrefix(rest, "/*"):
			i, closer = i+1, "*/"
		case rest[0] == ']' || rest[0] == '}':
			depth--
		case rest[0] == '[' || rest[0] == '{':
			depth++
			values++
		case rest[0] == ',':
			values++
		}
		if depth > maxDepth {
			return d.errorAt(i, "this is nested more than %d deep; flatten it", maxDepth)
		}
		if values > maxValues {
			return d.errorAt(i, "the file has more than %d values up to here; move large data into a policy's data file", maxValues)
		}
	}
	return nil
}

var parserError = lazyregexp.New(`(?s)^hujson: line (\d+), column (\d+): (.*)`)

func (d *Document) syntaxError(err error) error {
	match := parserError.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: %w", d.Path, err)
	}
	line, _ := strconv.Atoi(match[1])
	column, _ := strconv.Atoi(match[2])
	offset, cause := len(d.Text), match[3]
	if line <= len(d.lineStarts) {
		offset = min(offset, d.lineStarts[line-1]+column-1)
	}
	switch {
	case strings.HasPrefix(cause, `invalid literal: "`):
		cause = `this string is not valid; close it on the same line, and write a backslash as \\`
	case strings.HasPrefix(cause, "invalid literal"):
		cause = "this is not a JSON value; put names and text in double quotes"
	case strings.HasSuffix(cause, "EOF"):
		cause = "the file ends too soon; close every string, comment, [ and {"
	case strings.Contains(cause, "expecting ','"):
		cause += "; a comma may be missing before it"
	default:
		cause += "; write JSON, with straight double quotes and // for comments"
	}
	return d.errorAt(offset, "%s", cause)
}

func (d *Document) line(offset int) int {
	line, _ := slices.BinarySearch(d.lineStarts, offset+1)
	return line
}

func (d *Document) errorAt(offset int, format string, args ...any) error {
	line := d.line(offset)
	column := 1 + utf8.RuneCountInString(d.Text[d.lineStarts[line-1]:offset])
	return fmt.Errorf("%s:%d:%d: %w", d.Path, line, column, fmt.Errorf(format, args...))
}

// Encode returns text as the bytes of a file that is to replace one with this content.
func Encode(text string, content []byte) []byte {
	for mark, order := range map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian} {
		if bytes.HasPrefix(content, []byte(mark)) {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(text)) // what is invalid is replaced
			return encoded
		}
	}
	if bytes.HasPrefix(content, []byte("\ufeff")) {
		text = "\ufeff" + text
	}
	return []byte(text)
}
