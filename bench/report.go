package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A report is three tables in Markdown, with a column for each contender.
type report struct {
	columns           []string
	medians, p99, cpu [][]string
}

func times(ratio float64, of string) string { return fmt.Sprintf("%.1f× %s", ratio, of) }

// add makes a line of the first table. The remark puts mcphost's figure in proportion.
func (r *report) add(title string, cells []string, remark string) {
	r.medians = append(r.medians, slices.Concat([]string{title}, cells, []string{remark}))
}

func (r *report) addOurs(title, cell, remark string) {
	cells := make([]string, len(r.columns))
	cells[ours] = cell
	r.add(title, cells, remark)
}

func (r *report) addCalls(title string, all []*series, remark string) {
	var medians []string
	p99, cpu := []string{title}, []string{title}
	for _, s := range all {
		medians = append(medians, duration(s.median()))
		p99 = append(p99, duration(quantile(s.times, 0.99)))
		cpu = append(cpu, duration(s.cpu/time.Duration(len(s.times))))
	}
	r.add(title, medians, remark)
	r.p99 = append(r.p99, append(p99, fmt.Sprint(len(all[ours].times))))
	if cpu[1+direct] = ""; all[ours].cpu > 0 {
		r.cpu = append(r.cpu, cpu)
	}
}

func (r *report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	table := func(title string, lines [][]string, more ...string) {
		if len(lines) == 0 {
			return
		}
		head := slices.Concat([]string{title}, r.columns, more)
		for _, cells := range append([][]string{head, slices.Repeat([]string{"---"}, len(head))}, lines...) {
			fmt.Fprintf(w, "| %s\t|\n", strings.Join(cells, "\t| "))
		}
		fmt.Fprintln(w)
	}
	table("Median", r.medians, "That is")
	table("99th percentile", r.p99, "Samples of mcphost")
	table("Mean CPU time of the relay", r.cpu)
	return w.Flush()
}

func duration(d time.Duration) string {
	switch size := d.Abs(); {
	case size < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case size < 10*time.Millisecond:
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

func mebibytes(n int) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
