package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/mcphost/mcphost/internal/state/audit"
)

// These types are the parts of OPA's own that mcphost fills in. Its packages for them would add
// milliseconds to every start, so only the tests import those.

type decision struct {
	Labels      map[string]string          `json:"labels"`
	ID          string                     `json:"decision_id"`
	Bundles     map[string]bundleInfo      `json:"bundles,omitempty"`
	Path        string                     `json:"path"`
	Input       map[string]json.RawMessage `json:"input"`
	Result      map[string]json.RawMessage `json:"result"`
	RequestedBy string                     `json:"requested_by,omitempty"`
	Timestamp   time.Time                  `json:"timestamp"`
	Custom      map[string]json.RawMessage `json:"custom"`
}

type bundleInfo struct {
	Revision string `json:"revision"`
}

// The members of a record that say what was decided, and those that place it in its log.
var (
	resultMembers = []string{"verdict", "code", "limit", "outcome", "dry_run", "reasons", "sources", "approval_id", "by", "approver", "approver_issuer", "redactions", "shadow"}
	chainMembers  = []string{"v", "run", "seq", "first", "lost", "prev", "hash"}
)

// newDecision has each member of an audit record once, and nothing else of the call.
func newDecision(e audit.Entry, labels map[string]string) decision {
	sum := sha256.Sum256(e.Line)
	d := decision{Labels: maps.Clone(labels), ID: uuid(sum[:]), Path: "mcphost/" + e.Event, RequestedBy: e.Caller, Timestamp: e.Time.UTC()}
	if e.User != "" { // a named log may be shared by several
		d.Labels["user"], d.Labels["host"] = e.User, e.Host
	}
	_ = json.Unmarshal(e.Line, &d.Input) // the entry was parsed from it
	delete(d.Input, "time")
	d.Result, d.Custom = takeMembers(d.Input, resultMembers), takeMembers(d.Input, chainMembers)
	d.Bundles = map[string]bundleInfo{}
	for name, revision := range e.Rules.Revisions {
		d.Bundles[name] = bundleInfo{revision}
	}
	return d
}

func takeMembers(from map[string]json.RawMessage, names []string) map[string]json.RawMessage {
	taken := map[string]json.RawMessage{}
	for _, name := range names {
		if value, ok := from[name]; ok {
			taken[name] = value
			delete(from, name)
		}
	}
	return taken
}

// uuid spells the first 16 bytes as a UUID of version 8, whose bits are for its maker to choose.
func uuid(b []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], []byte{0x80 | b[6]&0x0f, b[7]}, []byte{0x80 | b[8]&0x3f, b[9]}, b[10:16])
}

type statusReport struct {
	Labels       map[string]string       `json:"labels"`
	Bundles      map[string]bundleReport `json:"bundles,omitempty"`
	DecisionLogs *logStatus              `json:"decision_logs,omitempty"`
}

type bundleReport struct {
	Name       string    `json:"name"`
	Revision   string    `json:"active_revision,omitempty"`
	Type       string    `json:"type"`
	Size       int       `json:"size,omitempty"`
	Requested  time.Time `json:"last_request"`
	Answered   time.Time `json:"last_successful_request"`
	Downloaded time.Time `json:"last_successful_download"`
	Activated  time.Time `json:"last_successful_activation"`
	Code       string    `json:"code,omitempty"`
	Message    string    `json:"message,omitempty"`
	HTTPCode   int       `json:"http_code,omitempty"`
}

type logStatus struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func newStatusReport(labels map[string]string, bundles []BundleStatus) statusReport {
	report := statusReport{Labels: labels, Bundles: map[string]bundleReport{}}
	for _, b := range bundles {
		entry := bundleReport{
			Name: b.Name, Revision: b.Revision, Type: "snapshot", Size: b.Size, Message: b.Error, HTTPCode: b.HTTPStatus,
			Requested: b.Requested, Answered: b.Answered, Downloaded: b.Downloaded, Activated: b.Activated,
		}
		if b.Error != "" {
			entry.Code = "bundle_error"
		}
		report.Bundles[b.Name] = entry
	}
	return report
}
