package serve

import (
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file keeps a client's roots from the servers. They name folders of the client's machine,
// but a server reads them as folders of this one. The filesystem server even puts them in the
// place of those that its command allows.

// withoutRoots empties each list of roots in a packet, unless the operator has sent it.
func (s *Server) withoutRoots(packet wire.Packet, who *identity) wire.Packet {
	hasRoots := func(m *wire.Message) bool { return rootsEdits(m) != nil }
	if who.operator || !slices.ContainsFunc(packet.Messages, hasRoots) {
		return packet
	}
	s.explainRoots.Do(func() {
		s.options.Log.Info("servers are told that callers have no roots, since those would open folders of this machine; name the folders in each server's command")
	})
	texts := make([][]byte, len(packet.Messages))
	for i, m := range packet.Messages {
		texts[i] = m.Edited(rootsEdits(m)...).Raw()
	}
	if packet.Batch {
		return wire.Parse(wire.Array(texts), wire.Stats{})
	}
	return wire.Parse(texts[0], wire.Stats{})
}

// rootsEdits goes by the members of an answer, as nothing else says what it answers. It ignores
// case, as servers in Go do.
func rootsEdits(m *wire.Message) (edits []wire.Edit) {
	empty := func(answer wire.Value) {
		for key, roots := range answer.Members() {
			if strings.EqualFold(key.Text(), "roots") && !roots.IsEmptyArray() {
				edits = append(edits, roots.Replace([]byte("[]")))
			}
		}
	}
	empty(m.Result)
	for key, answers := range m.Params.Members() {
		if strings.EqualFold(key.Text(), "inputResponses") {
			for _, answer := range answers.Members() {
				empty(answer)
			}
			for answer := range answers.Elements() {
				empty(answer)
			}
		}
	}
	return edits
}
