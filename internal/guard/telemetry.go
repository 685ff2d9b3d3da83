package guard

// ListedTool returns the masked name of the tool that an exchange calls, or "" unless the server
// is known to list it. Any other name is the client's own text.
func (g *Guard) ListedTool(x *Exchange) string {
	c := x.call
	if c == nil {
		return ""
	}
	g.mu.Lock()
	listed := c.tool != nil && c.tool.Definition.Exists()
	g.mu.Unlock()
	switch {
	case !listed:
		return ""
	case !g.rules.server.Redact: // so the label is not masked
		return Shorten(g.Mask(c.Tool), maxLabel)
	}
	return c.label
}
