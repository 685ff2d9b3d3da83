package survey

import (
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

var (
	argumentsRoot = inputRef("arguments")
	toolName      = inputRef("tool", "name")
	serverName    = inputRef("server", "name")
	callCounts    = inputRef("session", "calls")
)

// inputRef does without the parser, which every start would pay for.
func inputRef(fields ...string) ast.Ref {
	ref := ast.InputRootRef
	for _, field := range fields {
		ref = ref.Append(ast.StringTerm(field))
	}
	return ref
}

func note(kind Kind, path ast.Ref, v value, site *ast.Location, s state) state {
	m := &Mention{Kind: kind, Path: path, Term: v.term, Location: v.term.Location}
	if m.Location == nil {
		m.Location, m.From = site, v.from
	}
	return s.with(&trail{mention: m})
}

// noteKey is for a key that is looked up in the input's object at parent.
func (r *run) noteKey(parent ast.Ref, key value, site *ast.Location, s state) state {
	if _, isString := key.term.Value.(ast.String); !isString || key.input != nil {
		return s
	}
	if parent.HasPrefix(argumentsRoot) {
		return note(ArgumentName, parent[len(argumentsRoot):].Append(key.term), key, site, s)
	}
	if server, err := r.known.Fields.Find(serverName[1:]); err == nil && parent.Equal(callCounts.Append(ast.NewTerm(server))) {
		return note(ToolName, nil, key, site, s)
	}
	return s
}

// noteUse is for the operands of a built-in.
func noteUse(function string, operands []value, site *ast.Location, s state) state {
	for i, operand := range operands {
		m := &Mention{Kind: NameTest, Location: site, Function: function, Position: i}
		switch {
		case operand.term != nil || operand.isKey || operand.prefix != "" || operand.lowered:
			continue
		case operand.input.HasPrefix(argumentsRoot) && len(operand.input) > len(argumentsRoot):
			m.Kind, m.Path = ArgumentUse, operand.input[len(argumentsRoot):]
		case !operand.input.Equal(toolName):
			continue
		}
		for _, other := range operands {
			m.Operands = append(m.Operands, other.term)
		}
		s = s.with(&trail{mention: m})
	}
	return s
}

// noteComparison is for a part of the input that is compared with a constant.
func (r *run) noteComparison(field, constant value, site *ast.Location, s state) state {
	if field.input == nil || constant.term == nil || constant.input != nil || constant.term.Equal(field.fallback) {
		return s
	}
	if field.input.HasPrefix(argumentsRoot) {
		s = noteUse(ast.Equal.Name, []value{field, constant}, site, s)
	}
	text, isString := constant.term.Value.(ast.String)
	_, isNumber := constant.term.Value.(ast.Number)
	switch {
	case field.isKey:
		return r.noteKey(field.input, constant, site, s)
	case isString && field.lowered:
		return note(LoweredToolName, nil, constant, site, s)
	case isString && field.input.Equal(toolName):
		// SERVER/* stands for all its tools.
		if name, ok := strings.CutPrefix(string(text), field.prefix); ok && (field.prefix == "" || name != "*") {
			constant.term = ast.StringTerm(name).SetLocation(constant.term.Location)
			return note(ToolName, nil, constant, site, s)
		}
	case isString && field.input.Equal(serverName):
		return note(ServerName, nil, constant, site, s)
	case (isString || isNumber) && field.input.HasPrefix(argumentsRoot):
		return note(ArgumentValue, field.input[len(argumentsRoot):], constant, site, s)
	}
	return s
}

// noteSentinel is for a value that has been found in a constant. It counts if it is written right there.
func (r *run) noteSentinel(v value, site *ast.Location) {
	text, isString := v.term.Value.(ast.String)
	if at := v.term.Location; isString && at != nil && site != nil && at.File == site.File && at.Row == site.Row {
		r.sentinels[text] = true
	}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// notePointer is for a member of an entry rule, which may be a redaction with a pointer into the arguments.
func (r *run) notePointer(member value, s state) state {
	if member.term == nil {
		return s
	}
	pointer := member.term.Get(ast.InternedTerm("pointer"))
	if pointer == nil || pointer.Location == nil {
		return s
	}
	text, _ := pointer.Value.(ast.String)
	if rest, ok := strings.CutPrefix(string(text), "/arguments/"); ok {
		path := argumentsRoot
		for name := range strings.SplitSeq(rest, "/") {
			key := anyKey // an index, for all that is known
			if strings.Trim(name, "0123456789") != "" {
				key = ast.StringTerm(pointerEscapes.Replace(name)).SetLocation(pointer.Location)
			}
			s, path = r.noteKey(path, value{term: key}, nil, s), path.Append(key)
		}
	}
	return s
}
