package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/mcphost/mcphost/internal/config/limits"
)

// This file undoes what a later layer has loosened of the managed rules. That is no error, so
// that a new managed file does not stop the servers which users have already set up.

// overrule notes that something which a user has asked for does not apply.
func (p *Plan) overrule(what string) {
	p.Notices = appendNew(p.Notices, fmt.Sprintf("%s does not apply, since it is looser than %s; only an administrator can change that file", what, p.Managed.File))
}

// holdServer keeps a server at least as tight as the managed rules alone would make it.
func (p *Plan) holdServer(s *Server, managed stack) {
	var floor Server
	managed.applyTo(&floor)
	if floor.Redact && !s.Redact {
		s.Redact = true
		p.overrule("switching redaction off")
	}
	if s.AllowOwnFiles && !floor.AllowOwnFiles {
		s.AllowOwnFiles = false
		p.overrule(`"allow_own_files"`)
	}
	if looserPins(s.Pins, floor.Pins) {
		p.overrule("the pins mode " + s.Pins)
		s.Pins = floor.Pins
	}
	if allowed := narrow(floor.ApproveWith, s.ApproveWith); len(allowed) < len(s.ApproveWith) {
		s.ApproveWith = allowed
		if len(allowed) == 0 {
			s.ApproveWith = floor.ApproveWith
		}
		p.overrule(`a part of "approve_with"`)
	}
	if floor.SHA256 != "" && s.SHA256 != floor.SHA256 {
		s.SHA256 = floor.SHA256
		p.overrule(`another "sha256"`)
	}
	for l := range limits.Names() {
		if looserLimit(s.Limits[l], floor.Limits[l]) {
			p.overrule("a higher " + limits.Limit(l).String())
			s.Limits[l] = floor.Limits[l]
		}
	}
	for i, plugin := range s.Plugins {
		if plugin.Secrets && !plugin.Managed && floor.Redact {
			s.Plugins[i].Secrets = false
			p.overrule(`"secrets" for ` + plugin.Path)
		}
	}
	forbidsHTTP := slices.ContainsFunc(managed, func(set scoped) bool { return set.allowHTTP != nil && !*set.allowHTTP })
	if forbidsHTTP && s.Remote != nil && s.Remote.AllowHTTP {
		s.Remote.AllowHTTP = false
		p.overrule("sending credentials over plain http")
	}
}

// holdPolicies has the managed policies also judge with these rules' settings, where those differ.
func (s *Server) holdPolicies(managed stack) {
	for _, group := range managed.groups() {
		if !slices.ContainsFunc(s.Policies, func(other Policies) bool { return reflect.DeepEqual(other, group) }) {
			s.Policies = append(s.Policies, group)
		}
	}
}

// hold does likewise for what applies to all servers.
func (p *Plan) hold(managed stack) error {
	var floor Plan
	managed.applyToPlan(&floor)
	if floor.Audit != "off" && p.Audit != floor.Audit {
		p.overrule("moving the audit log, or switching it off,")
		p.Audit = floor.Audit
	}
	// More detail is no tighter, since the log may leave the machine.
	if detail := cmp.Or(floor.AuditArguments, "targets"); cmp.Or(p.AuditArguments, "targets") != detail {
		p.overrule(`another "audit_arguments"`)
		p.AuditArguments = floor.AuditArguments
	}
	if len(p.RedactSkip) > len(floor.RedactSkip) {
		p.overrule("skipping a secret rule")
		p.RedactSkip = floor.RedactSkip
	}
	p.Session = cmp.Or(floor.Session, p.Session) // install gives each client one, so this gets no notice
	if floor.OPA != nil && p.OPA != floor.OPA {
		p.overrule(`another "opa"`)
		p.OPA = floor.OPA
	}
	if floor.OTLP != nil && p.OTLP != floor.OTLP {
		p.overrule(`another "otlp"`)
		p.OTLP = floor.OTLP
	}
	if p.BundlePoll > floor.BundlePoll {
		p.overrule(`a longer "bundle_poll"`)
		p.BundlePoll = floor.BundlePoll
	}
	for _, file := range p.RedactRules {
		if !slices.Contains(floor.RedactRules, file) && weakensOtherRules(file) {
			return fmt.Errorf("%s disables secret rules, or has an allow-list outside a rule of its own, which %s does not allow; remove that part", file, p.Managed.File)
		}
	}
	return nil
}
