package plugins

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
	"unicode"
)

// ErrSettings is wrapped by the error of a module that is sound, but refuses its settings.
var ErrSettings = errors.New("the settings are refused")

type settingsError string

func (e settingsError) Error() string { return string(e) }

func (settingsError) Unwrap() error { return ErrSettings }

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
