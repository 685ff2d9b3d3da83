package main

// measure counts valid JSON as mcphost's own limits do: depth is the nesting of
// objects and arrays, and nodes are values and keys. It builds no tree.
func measure(raw string) (depth, nodes int) {
	level := 0
	inLiteral := false
	for i := 0; i < len(raw); i++ {
		wasInLiteral := inLiteral
		inLiteral = false
		switch raw[i] {
		case '{', '[':
			nodes++
			level++
			depth = max(depth, level)
		case '}', ']':
			level--
		case '"':
			nodes++
			for i++; i < len(raw) && raw[i] != '"'; i++ {
				if raw[i] == '\\' {
					i++
				}
			}
		case ',', ':', ' ', '\t', '\r', '\n':
		default:
			if inLiteral = true; !wasInLiteral {
				nodes++
			}
		}
	}
	return depth, nodes
}
