package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/opa"
)

// This file finds the rules that compile, but cannot apply to a server as it is set up. A start,
// a reload and a download all ask here, so that none accepts what another would refuse.

// checkFit names only the first server that the library does not fit, as the rest often have the same rules.
func (e *Engine) checkFit() error {
	for _, rules := range e.rules {
		if err := e.fits(rules, e.library.setFor(*rules.Server())); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) fits(rules *guard.Rules, policies *opa.Set) error {
	err := errors.Join(rules.CheckFacts(policies), e.checkCallerRules(policies))
	if e.isOwn(rules.Server()) {
		return err
	}
	return errors.Join(checkConnectRules(rules.Server(), policies), err)
}

// checkCallerRules refuses managed rules about callers where a user could make those up.
func (e *Engine) checkCallerRules(policies *opa.Set) error {
	managed, _ := policies.Layers()
	readsCaller := func(p opa.Point) bool { return managed.Reads(p, "caller") || managed.Reads(p, "approver") }
	if managed == nil || !slices.ContainsFunc([]opa.Point{opa.Call, opa.Result, opa.Tool, opa.Message, opa.Launch, opa.Connect, opa.Approval}, readsCaller) {
		return nil
	}
	if err := e.plan.CheckCallers(); err != nil {
		return fmt.Errorf("the policies of %s read who is calling, so only an administrator may say who that is: %w", e.plan.Managed.File, err)
	}
	return nil
}
