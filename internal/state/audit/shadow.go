package audit

import "github.com/mcphost/mcphost/internal/state/recording"

// Shadow is the part of a record that is about a shadow policy.
type Shadow struct {
	Layer   string   `json:"layer"`            // managed or user
	Sources []string `json:"sources"`          // of the candidate
	Digest  string   `json:"digest,omitempty"` // of those; empty if they have not loaded

	// The verdicts on one message. Their lists leave out what both have, but for the reasons.
	Enforced  recording.Verdict `json:"enforced,omitzero"`
	Candidate recording.Verdict `json:"candidate,omitzero"`

	Traffic
}

// Traffic counts a server's messages since the last record that has counted them.
type Traffic struct {
	Messages int `json:"messages,omitempty"` // that the candidate has judged
	Calls    int `json:"calls,omitempty"`    // among those
	Dropped  int `json:"dropped,omitempty"`  // that it has not
}

func (e *Entry) clipShadow() {
	if e.Shadow == nil {
		return
	}
	e.Shadow = new(*e.Shadow)
	e.Shadow.Sources = e.clipList(e.Shadow.Sources, maxItems, maxName)
	for _, v := range []*recording.Verdict{&e.Shadow.Enforced, &e.Shadow.Candidate} {
		v.Reasons, v.Warnings = e.clipList(v.Reasons, maxItems, maxReason), e.clipList(v.Warnings, maxItems, maxReason)
		for _, names := range []*[]string{&v.Hidden, &v.Labels, &v.Redactions} {
			*names = e.clipList(*names, maxWords, maxName)
		}
	}
}

// kind returns all but the texts that a message can vary.
func (s *Shadow) kind() *Shadow {
	if s == nil {
		return nil
	}
	return &Shadow{
		Layer: s.Layer, Sources: s.Sources, Digest: s.Digest,
		Enforced: recording.Verdict{Action: s.Enforced.Action}, Candidate: recording.Verdict{Action: s.Candidate.Action},
	}
}
