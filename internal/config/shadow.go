package config

import "slices"

// A Shadow is a candidate for the policies of the administrator, or for those of the user.
type Shadow struct {
	Managed  bool
	Policies []Policies
	// Replaces lists the enforced sources that would be gone if the candidate were promoted.
	Replaces []string
}

// shadows returns a server's candidates. Those at the top of a file or in the flags stand in for the
// policies that are there, and those in the server's entry for the entry's.
func (st stack) shadows() (shadows []Shadow) {
	for _, managed := range []bool{true, false} {
		own := st.only(func(set scoped) bool { return !set.project && set.isManaged() == managed })
		var candidates stack
		var replaced, kept []string
		for _, set := range own {
			if slices.ContainsFunc(own, func(other scoped) bool { return other.ofServer == set.ofServer && len(other.Shadow) > 0 }) {
				replaced = appendNew(replaced, set.Policies...)
			} else {
				kept = append(kept, set.Policies...)
			}
			set.rules = new(*set.rules)
			set.Policies = set.Shadow
			candidates = append(candidates, set)
		}
		groups := slices.DeleteFunc(candidates.groups(), func(p Policies) bool { return len(p.Sources) == 0 })
		if len(groups) > 0 {
			replaced = slices.DeleteFunc(replaced, func(source string) bool { return slices.Contains(kept, source) })
			shadows = append(shadows, Shadow{Managed: managed, Policies: groups, Replaces: replaced})
		}
	}
	return shadows
}

// AllPolicies returns the server's enforced policies, and then its candidates.
func (s *Server) AllPolicies() []Policies {
	all := slices.Clone(s.Policies)
	for _, shadow := range s.Shadows {
		all = append(all, shadow.Policies...)
	}
	return all
}
