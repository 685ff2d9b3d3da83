// Package grace is the timetable for ending a tree, shared by the owning
// process and the keeper.
package grace

import "time"

const (
	// AfterEOF is how long the root has to exit once its stdin is closed.
	AfterEOF = 500 * time.Millisecond
	// AfterRoot is how long descendants outlive the root: enough for a filter
	// such as tee to pass on the root's last words.
	AfterRoot = 100 * time.Millisecond
	// AfterTerm separates SIGTERM from SIGKILL.
	AfterTerm = 700 * time.Millisecond
	// Overdue is when Stop steps in, because the steps above have not worked.
	Overdue = 1500 * time.Millisecond
	// Limit is when Stop gives up, leaving slack within its promise of 2 s.
	Limit = 1800 * time.Millisecond
)

// Retry is the pause between rounds of SIGKILL that began at the given time.
// What cannot be killed now, such as a process stuck on a dead mount, is tried
// ever less often.
func Retry(began time.Time) time.Duration {
	return min(time.Millisecond+time.Since(began)/10, 5*time.Second)
}
