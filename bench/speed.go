package main

import (
	"fmt"
	"slices"
	"time"
)

func (b *bench) smallCall() error {
	all, err := b.timeCalls(b.lineup("one-rule"), "small")
	if err == nil {
		b.report.addCalls("Small call", all, overFloor(all, 3))
	}
	return err
}

func (b *bench) fifteenRules() error {
	all, err := b.timeCalls(b.lineup("fifteen-rules"), "small")
	if err == nil {
		b.report.addCalls("Small call, 15 rules", all, overFloor(all, 6))
	}
	return err
}

func (b *bench) textResult(tool string, target float64) error {
	all, err := b.timeCalls(b.lineup("one-rule"), tool)
	if err == nil {
		b.report.addCalls(tool[:len(tool)-3]+" "+tool[len(tool)-3:]+" result", all, overFloor(all, target))
	}
	return err
}

func overFloor(all []*series, target float64) verdict {
	return times(float64(all[ours].median())/float64(all[floor].median()), target, "the floor")
}

// scaling times 1 MiB again, so that both sizes meet the same noise.
func (b *bench) scaling() error {
	all, err := b.timeCalls(b.lineup("one-rule"), "10MiB", "1MiB")
	if err == nil {
		large, small := all[:len(all)/2], all[len(all)/2:]
		b.report.addCalls("10 MiB result", large, times(float64(large[ours].median())/float64(small[ours].median()), 12, "our 1 MiB"))
	}
	return err
}

func (b *bench) smallValues() error {
	all, err := b.timeCalls(b.lineup("one-rule"), "values")
	if err == nil {
		speed := float64(len(b.results["values"])) / 1e6 / all[ours].median().Seconds()
		b.report.addCalls("4 MiB of small values", all, verdict{figure: fmt.Sprintf("%.0f MB/s", speed)})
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
	b.report.addOurs("Added by a result policy on `input.tool`: tiny result", duration(tiny), verdict{})
	b.report.addOurs("The same: 4 MiB of small values", duration(large), verdict{"± " + duration(spread), "the same", large <= tiny+spread})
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
	var cells []string
	for i := range all {
		cells = append(cells, fmt.Sprintf("%.0f", float64(calls[i])/spent[i].Seconds()))
	}
	b.report.add("Small calls a second, 64 in flight", cells, verdict{})
	return err
}

func (b *bench) startUp() error {
	all, err := b.timeStarts(b.lineup("one-rule"))
	if err == nil {
		b.report.addCalls("Start to the `initialize` reply", all, overFloor(all, 4))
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
