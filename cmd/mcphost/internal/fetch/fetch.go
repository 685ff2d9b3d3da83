// Package fetch gets a plugin from a URL or an OCI registry, and keeps it in a folder.
// It is the only part of mcphost that downloads code.
package fetch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/secrets"
)

const (
	maxModuleBytes = 128 << 20 // no larger plugin loads
	patience       = 10 * time.Minute
	wasmMagic      = "\x00asm"
)

// ErrPin is the error of a pin that is no SHA-256.
var ErrPin = errors.New("--sha256 takes 64 hexadecimal digits, as mcphost plugin check prints them")

var (
	errTooLarge = fmt.Errorf("it is larger than %d MiB, which no plugin may be", maxModuleBytes>>20)
	errTooSlow  = fmt.Errorf("the download took more than %v; check the connection", patience)
)

// A Module is a plugin as it was fetched.
type Module struct {
	Name   string // safe as a file's name, and without an extension
	SHA256 string // of Binary, in hex
	Binary []byte
}

// Get fetches a module. If pin is not empty, it must be the module's SHA-256.
func Get(ctx context.Context, source, pin string) (Module, error) {
	isPinned := pin != ""
	pin = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(pin)), "sha256:")
	if sum, err := hex.DecodeString(pin); err != nil || isPinned && len(sum) != sha256.Size {
		return Module{}, ErrPin
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errTooSlow)
	defer cancel()
	source = strings.TrimSpace(source)
	m, err := get(ctx, source)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
	case isPinned && m.SHA256 != pin:
		err = fmt.Errorf("its SHA-256 is %s, not the one given with --sha256; it is another version, or it has been altered", m.SHA256)
	case !bytes.HasPrefix(m.Binary, []byte(wasmMagic)):
		err = errors.New("it is not a WebAssembly module; name the .wasm file itself, not a page about it or an archive")
	default:
		return m, nil
	}
	return Module{}, fmt.Errorf("cannot add %s: %w", withoutSecrets(source), err)
}

func withoutSecrets(source string) string {
	if isURL(source) {
		return secrets.MaskURL(source)
	}
	source = strings.TrimPrefix(source, "oci://")
	if at := strings.LastIndexByte(source, '@'); at < strings.LastIndexByte(source, '/') { // so it starts no digest
		return source[at+1:]
	}
	return source
}

func get(ctx context.Context, source string) (Module, error) {
	if isURL(source) {
		return fromURL(ctx, source)
	}
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		return Module{}, errors.New("it is already on this machine; name it in your config, with the digest that mcphost plugin check prints")
	}
	return fromRegistry(ctx, strings.TrimPrefix(source, "oci://"))
}

func isURL(source string) bool {
	return strings.Contains(source, "://") && !strings.HasPrefix(source, "oci://")
}

// read reads a module of the size that its sender has announced, or of any size if that is negative.
func read(name string, body io.Reader, size int64) (Module, error) {
	if size > maxModuleBytes {
		return Module{}, errTooLarge
	}
	binary, err := io.ReadAll(io.LimitReader(body, maxModuleBytes+1))
	if err != nil {
		return Module{}, fmt.Errorf("the download broke off (%w); try again", err)
	}
	if len(binary) > maxModuleBytes {
		return Module{}, errTooLarge
	}
	return Module{Name: fileName(name), SHA256: fmt.Sprintf("%x", sha256.Sum256(binary)), Binary: binary}, nil
}

// fileName keeps of a name what any file system and shell take as it is.
func fileName(name string) string {
	const maxLength = 64
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, strings.TrimSuffix(name, ".wasm"))
	if name = strings.Trim(name[:min(len(name), maxLength)], "-._"); name == "" {
		return "plugin"
	}
	return name
}
