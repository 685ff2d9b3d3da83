package opa

// NeedsSandbox returns the sources with rules in mcphost.connect, which only a sandbox can
// apply. It leaves out the built-in ones, which are of use without one.
func (s *Set) NeedsSandbox() (sources []string) {
	for _, prog := range s.programsAt(Connect) {
		if !prog.isBuiltin() {
			sources = append(sources, prog.source)
		}
	}
	return sortedSet(sources)
}
