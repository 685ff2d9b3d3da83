package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
)

// observedCall finds what tracing and a shadow policy add to a small call. Every request is sampled.
func (b *bench) observedCall() error {
	working := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer working.Close()
	over := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-over }))
	defer silent.Close()
	defer close(over)
	dead := httptest.NewServer(nil)
	dead.Close()

	variants := []struct{ title, flag string }{
		{"Small call, traced", "--otlp=" + working.URL},
		{"The same: the collector never answers", "--otlp=" + silent.URL},
		{"The same: the collector is down", "--otlp=" + dead.URL},
		{"Small call, with 15 rules in shadow", "--shadow=" + b.path("policies/fifteen-rules.rego")},
	}
	plain := b.lineup("one-rule")[ours]
	contenders := []contender{plain}
	for _, v := range variants {
		c := plain
		c.command = slices.Insert(slices.Clone(c.command), 1, v.flag)
		contenders = append(contenders, c)
	}
	all, err := b.timeCalls(contenders, "small")
	if err != nil {
		return err
	}
	b.report.addOurs("Small call, not observed", duration(all[0].median()), "")
	for i, v := range variants {
		b.report.addOurs(v.title, duration(all[i+1].median()), slowerThan(all[0], all[i+1]))
	}
	return b.hangUp() // while the collectors are still there
}

func slowerThan(base, s *series) string {
	return fmt.Sprintf("%+.0f%%", 100*(float64(s.median())/float64(base.median())-1))
}
