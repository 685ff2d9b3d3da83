package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// compare times one tool's calls with every contender.
func (b *bench) compare(title string, contenders []contender, tool string) error {
	all, err := b.timeCalls(contenders, tool)
	if err == nil {
		b.report.addCalls(title, all, overFloor(all))
	}
	return errors.Join(err, b.hangUp())
}

func overFloor(all []*series) string {
	return times(float64(all[ours].median())/float64(all[floor].median()), "the floor")
}

// underOneRule is the row for one tool.
func underOneRule(title, tool string) func(*bench) error {
	return func(b *bench) error { return b.compare(title, b.lineup("one-rule"), tool) }
}

func (b *bench) fifteenRules() error {
	return b.compare("Small call, 15 rules", b.lineup("fifteen-rules"), "small")
}

func (b *bench) pathPolicies() error {
	all := b.lineup()
	for i := ours; i < len(all); i++ {
		all[i].command = slices.Insert(all[i].command, 1,
			"--policy=builtin:confine-paths", "--policy=builtin:protect-secret-files", `--set=writable_paths=["/srv/project"]`)
	}
	return b.compare("Small call, `confine-paths` and `protect-secret-files`", all, "small")
}

// scaling times 1 MiB again, so that both sizes meet the same noise.
func (b *bench) scaling() error {
	all, err := b.timeCalls(b.lineup("one-rule"), "10MiB", "1MiB")
	if err == nil {
		large, small := all[:len(all)/2], all[len(all)/2:]
		b.report.addCalls("10 MiB of source code", large, times(float64(large[ours].median())/float64(small[ours].median()), "our 1 MiB"))
	}
	return err
}

// unreadResult finds what a result policy adds to a call when it reads only input.tool.
func (b *bench) unreadResult() error {
	all, err := b.timeCalls([]contender{b.lineup("one-rule")[ours], b.lineup("one-rule", "tool-only")[ours]}, "small", "values")
	if err != nil {
		return err
	}
	tiny, large := all[1].median()-all[0].median(), all[3].median()-all[2].median()
	// The second is a small difference of large times, so it is only known to within their spread.
	spread := (quantile(all[2].times, 0.75) - quantile(all[2].times, 0.25)) / 2
	b.report.addOurs("Added by a result policy on `input.tool`: tiny result", duration(tiny), "")
	b.report.addOurs("The same: 4 MiB of small values", duration(large), "± "+duration(spread))
	return nil
}

func (b *bench) throughput() error {
	all, err := b.newSeries(b.lineup("one-rule"), "small")
	if err != nil {
		return err
	}
	calls, spent := make([]int, len(all)), make([]time.Duration, len(all))
	err = b.inTurns(len(all), func(i int) error {
		began := time.Now()
		n, err := all[i].flood(64, min(4*turn, b.duration))
		calls[i] += n
		spent[i] += time.Since(began)
		return err
	})
	rate := func(i int) float64 { return float64(calls[i]) / spent[i].Seconds() }
	var cells []string
	for i := range all {
		cells = append(cells, fmt.Sprintf("%.0f", rate(i)))
	}
	b.report.add("Small calls a second, 64 in flight", cells, fmt.Sprintf("%.2f× the floor", rate(ours)/rate(floor)))
	return err
}

func (b *bench) startUp() error {
	all, err := b.timeStarts(b.lineup("one-rule"))
	if err == nil {
		b.report.addCalls("Start to the `initialize` reply", all, overFloor(all))
	}
	return err
}

func (b *bench) timeStarts(contenders []contender) ([]*series, error) {
	all := make([]*series, len(contenders))
	for i := range all {
		all[i] = new(series)
	}
	err := b.inTurns(len(all), func(i int) error {
		c, err := b.start(contenders[i])
		if err != nil {
			return err
		}
		all[i].times = append(all[i].times, c.startUp)
		return b.hangUp()
	})
	for _, s := range all {
		slices.Sort(s.times)
	}
	return all, err
}
