package wasm

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"
)

// Parse reads a module. Of its custom sections it keeps only the names of
// functions, and the wanted ones. Errors call the module "it" and end with a remedy.
func Parse(binary []byte, wanted ...string) (*Module, error) {
	if err := checkHeader(binary); err != nil {
		return nil, err
	}
	m := &Module{Exports: map[string]Export{}, Custom: map[string][]byte{}}
	r := reader{rest: binary[len(header):]}
	allowed := sectionOrder[:]
	for len(r.rest) > 0 {
		id, content := SectionID(r.byte()), r.sized()
		position := slices.Index(allowed, id)
		switch {
		case id == CustomSection:
			if names := functionNames(content); names != nil {
				m.Sections[CustomSection] = names
			}
			section := reader{rest: content}
			if name := string(section.sized()); slices.Contains(wanted, name) {
				m.Custom[name] = append(m.Custom[name], section.rest...) // as linkers join them
			}
		case id == tagSection:
			r.unsupported("exception handling")
		case position < 0:
			r.damaged("section %d is unknown or out of order", id)
		default:
			allowed = allowed[position+1:]
			m.Sections[id] = content
			r.within(content, func(r *reader) { m.readSection(id, r) })
		}
	}
	if len(m.Functions) > 0 && m.Sections[CodeSection] == nil {
		r.fail(errCutShort)
	}
	if r.err != nil {
		return nil, r.err
	}
	return m, nil
}

func checkHeader(binary []byte) error {
	text := bytes.TrimSpace(binary)
	switch {
	case bytes.HasPrefix(binary, []byte(header)):
		return nil
	case len(binary) == 0:
		return errors.New("the file is empty; build it again")
	case bytes.HasPrefix(text, []byte("(")) || bytes.HasPrefix(text, []byte(";;")):
		return errors.New("it looks like WebAssembly text; assemble it first, for example with wat2wasm")
	case bytes.HasPrefix(binary, []byte("!<arch>")):
		return errors.New("it is an archive, not a WebAssembly module; link it into one (in Go, build a main package)")
	case !bytes.HasPrefix(binary, []byte(header[:4])):
		return errors.New("it is not a WebAssembly module; name the .wasm file from cargo build --target wasm32-unknown-unknown, GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared or the like")
	case len(binary) < len(header):
		return errCutShort
	case binary[6] == 1:
		return errors.New("it is a WebAssembly component, not a core module; build for wasm32-wasip1 rather than wasip2")
	default:
		return errors.New("its version of the WebAssembly format is not 1; build it for wasm32-wasip1")
	}
}

// functionNames reduces a custom section to what stack traces need. It
// returns nil for any other section, and for one that is malformed.
func functionNames(section []byte) []byte {
	const functionsID = 1
	r := reader{rest: section}
	if string(r.sized()) != "name" {
		return nil
	}
	for len(r.rest) > 0 {
		if id, content := r.byte(), r.sized(); id == functionsID {
			r.within(content, func(r *reader) {
				r.each(func() {
					if r.u32(); !utf8.Valid(r.sized()) {
						r.damaged("a name is not UTF-8")
					}
				})
			})
			if r.err == nil {
				return AppendSized(append(AppendSized(nil, "name"), functionsID), content)
			}
		}
	}
	return nil
}
