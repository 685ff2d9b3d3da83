package sandbox

import "cmp"

// A Finding says whether a boundary held in a check.
type Finding struct {
	Boundary Boundary
	// Missing is nil if it held, and otherwise says why not.
	Missing error
}

// Check runs a program confined, and has it try each boundary on decoys that
// it makes for the purpose.
func Check() []Finding { return check(thisSystem()) }

// Describe names the mechanisms that this system confines with.
func Describe() string { return thisSystem().String() }

func check(sys system) (findings []Finding) {
	breaches, err := tryDecoys(sys)
	for _, b := range Boundaries() {
		findings = append(findings, Finding{b, cmp.Or(sys.lacks(b), err, breaches[b])})
	}
	return findings
}
