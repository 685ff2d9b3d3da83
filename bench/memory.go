package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
)

// warmUp makes enough small calls for the heap to reach its working size.
func (b *bench) warmUp(one contender) (*client, error) {
	all, err := b.newSeries([]contender{one}, "small")
	if err != nil {
		return nil, err
	}
	return all[0].client, all[0].takeTurn(b.duration / 8)
}

// checkProcfs keeps a figure that cannot be read from passing as zero.
func checkProcfs() error {
	self := os.Getpid()
	if procBytes(self, "smaps_rollup", "Pss") == 0 || procBytes(self, "status", "VmHWM") == 0 || len(threadFields(self, "children")) == 0 {
		return errors.New("this kernel's /proc lacks Pss, VmHWM or the lists of children; leave out this row with -rows")
	}
	return nil
}

// idleMemory runs one contender at a time: two of a kind would split their shared pages.
func (b *bench) idleMemory() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	if err := checkProcfs(); err != nil {
		return err
	}
	busy, resting, shared := []string{direct: ""}, []string{direct: ""}, []string{direct: ""}
	for _, contender := range b.lineup("one-rule")[floor:] {
		c, err := b.warmUp(contender)
		if err != nil {
			return err
		}
		used := func(field string) string { return mebibytes(treeBytes(c.cmd.Process.Pid, field, b.path("server"))) }
		busy = append(busy, used("Anonymous"))
		time.Sleep(b.duration / 4)
		resting, shared = append(resting, used("Anonymous")), append(shared, used("Pss"))
		if err := b.hangUp(); err != nil {
			return err
		}
	}
	b.report.add("Private memory during small calls, keeper included", busy, "")
	b.report.add(fmt.Sprintf("The same, %v after the last", b.duration/4), resting, "")
	b.report.add("The same, with the pages of the executable (PSS)", shared, "")
	return nil
}

func (b *bench) peakMemory() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	if err := checkProcfs(); err != nil {
		return err
	}
	const tool = "10MiB"
	size := len(b.results[tool])
	peaks, remains := []string{direct: ""}, []string{direct: ""}
	var remark string
	for i, contender := range b.lineup("one-rule")[floor:] {
		c, err := b.warmUp(contender)
		if err != nil {
			return err
		}
		pid := c.cmd.Process.Pid
		idle := procBytes(pid, "status", "VmRSS")
		if err := c.check(tool, b.results[tool]); err != nil {
			return err
		}
		if err := (&series{client: c, tool: tool}).takeTurn(b.duration / 4); err != nil {
			return err
		}
		peak := procBytes(pid, "status", "VmHWM") - idle
		time.Sleep(b.duration / 2)
		left := procBytes(pid, "status", "VmRSS") - idle
		peaks, remains = append(peaks, mebibytes(peak)), append(remains, mebibytes(left))
		if floor+i == ours {
			remark = times(float64(peak)/float64(size), "the message")
		}
		if err := b.hangUp(); err != nil {
			return err
		}
	}
	b.report.add("Peak memory above idle, 10 MiB results in a row", peaks, remark)
	b.report.add(fmt.Sprintf("What remains of it after %v", b.duration/2), remains, "")
	return nil
}
