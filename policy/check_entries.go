package policy

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

func (c *checker) checkEntryRules() {
	var allows []*ast.Rule
	for _, rule := range c.entries {
		e := effectOf(rule)
		for branch := rule; branch != nil; branch = branch.Else {
			c.moveTo(branch.Location)
			if e.apply == nil {
				c.report("this version does not support %s rules; remove the rule, or use deny", e.name)
			} else if flaw := c.flawInHead(e, branch.Head); flaw != "" {
				c.report("%s %s; write `%s`", e.name, flaw, e.form)
			}
			if e.boolean {
				allows = append(allows, branch)
			}
		}
	}
	c.checkAllowCanRefuse(allows)
}

func (c *checker) flawInHead(e *effect, head *ast.Head) string {
	wanted, wantedKind := "must be a set of strings", setKind
	if e.boolean {
		wanted, wantedKind = "must be a boolean", booleanKind
	}
	switch {
	case len(head.Args) > 0:
		return wanted + ", but is a function"
	case len(head.Ref()) > 1:
		return wanted + ", but this form makes it an object"
	case head.RuleKind() == ast.MultiValue && e.boolean:
		return wanted + ", but `contains` makes it a set"
	case head.RuleKind() == ast.MultiValue:
		if member := c.factOf(head.Key).kinds; member.excludes(stringKind) {
			return wanted + ", but contains " + member.String()
		}
		return ""
	}
	value := c.factOf(head.Value)
	if value.kinds.excludes(wantedKind) {
		return wanted + ", but is " + value.kinds.String()
	}
	if member, _ := value.member(nil); member.kinds.excludes(stringKind) {
		return wanted + ", but contains " + member.kinds.String()
	}
	return ""
}

// checkAllowCanRefuse catches conditions that `default allow := true` makes pointless.
func (c *checker) checkAllowCanRefuse(allows []*ast.Rule) {
	mayRefuse := slices.ContainsFunc(allows, func(rule *ast.Rule) bool {
		return rule.Head.Value == nil || rule.Head.Value.Value != ast.Boolean(true)
	})
	i := slices.IndexFunc(allows, func(rule *ast.Rule) bool { return rule.Default })
	if i >= 0 && len(allows) > 1 && !mayRefuse {
		c.moveTo(allows[i].Location)
		c.report("allow is true by default and no rule makes it false, so its conditions have no effect; remove the default")
	}
}
