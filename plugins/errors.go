package plugins

import (
	"bytes"
	"context"
	"fmt"
	"time"
	"unicode"
)

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("it ran for more than %v; raise plugin_timeout, or make it faster", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

func wildPointer(subject string) error {
	return fmt.Errorf("%s an address outside the plugin's memory; fix it or tell its author", subject)
}

// printable makes a guest's words safe for an error, which may reach a terminal.
func printable(text []byte) []byte {
	return bytes.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
