package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// textReply returns a tool's reply. The text goes in without being escaped.
func textReply(id int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"%s"}]}}`, id, text)
}

// filler returns at least size bytes in which no stretch repeats, with
// characters and escapes for a write to end in the middle of.
func filler(size int) string {
	var text strings.Builder
	for text.Len() < size {
		fmt.Fprintf(&text, `%d: café 世界 🙂 \"quoted\" \u00e9 \ud83d\ude42 \\ and plain words\n`, text.Len())
	}
	return text.String()
}

// writeAround writes a message around a value that is too large to hold.
func writeAround(w io.Writer, id int, idLast bool, before string, value func(io.Writer) error, after string) error {
	head, tail := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,%s`, id, before), after+"}\n"
	if idLast {
		head, tail = `{"jsonrpc":"2.0",`+before, fmt.Sprintf(`%s,"id":%d}`+"\n", after, id)
	}
	if _, err := io.WriteString(w, head); err != nil {
		return err
	}
	if err := value(w); err != nil {
		return err
	}
	_, err := io.WriteString(w, tail)
	return err
}

func longString(size int) func(io.Writer) error {
	return func(w io.Writer) error {
		return errors.Join(repeat(w, '"', 1), repeat(w, 'x', size), repeat(w, '"', 1))
	}
}

func brackets(depth int) func(io.Writer) error {
	return func(w io.Writer) error { return errors.Join(repeat(w, '[', depth), repeat(w, ']', depth)) }
}

func repeat(w io.Writer, b byte, count int) error {
	chunk := bytes.Repeat([]byte{b}, min(count, 1<<20))
	for ; count > 0; count -= len(chunk) {
		if _, err := w.Write(chunk[:min(count, len(chunk))]); err != nil {
			return err
		}
	}
	return nil
}
