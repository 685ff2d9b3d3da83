package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"time"
)

// confinement finds what the sandbox adds to a small call, a connection and a start.
func (b *bench) confinement() error {
	if err := exec.Command(b.path("mcphost"), "sandbox", "check").Run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench: the row sandbox is left out; to see why, run: mcphost sandbox check")
		return nil //nolint:nilerr // the other rows work without a sandbox
	}
	for _, measure := range []func(contender) error{b.confinedCall, b.confinedConnection, b.confinedStart} {
		if err := errors.Join(measure(b.lineup("one-rule")[ours]), b.hangUp()); err != nil {
			return err
		}
	}
	return nil
}

// withTwin returns a contender, and a copy of it whose server is confined.
func (b *bench) withTwin(plain contender, grants ...string) []contender {
	confined := plain
	confined.command = slices.Concat(plain.command[:1], []string{"--sandbox-read=" + b.path("results")}, grants, plain.command[1:])
	return []contender{plain, confined}
}

func (b *bench) confinedCall(plain contender) error {
	calls, err := b.timeCalls(b.withTwin(plain), "small")
	if err != nil {
		return err
	}
	b.report.addOurs("Small call, not confined", duration(calls[0].median()), "")
	b.report.addOurs("The same in the sandbox", duration(calls[1].median()), slowerThan(calls[0], calls[1]))
	return nil
}

func (b *bench) confinedConnection(plain contender) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go echo(listener)
	address := listener.Addr().String()
	plain.command = slices.Insert(plain.command, slices.Index(plain.command, "--")+1, b.path("dialer"), address)
	calls, err := b.timeCalls(b.withTwin(plain, "--sandbox-read="+b.path("server"), "--sandbox-net="+address), "small")
	if err != nil {
		return err
	}
	b.addCost("Small call that makes a connection", calls[0].median(), calls[1].median())
	return nil
}

func echo(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}()
	}
}

// confinedStart measures sandbox-runtime too, if its command is installed.
func (b *bench) confinedStart(plain contender) error {
	contenders := b.withTwin(plain)
	if srt, err := exec.LookPath("srt"); err == nil {
		bare := b.lineup()[direct]
		contenders = append(contenders, bare, contender{name: "sandbox-runtime", command: append([]string{srt}, bare.command...)})
	}
	cpu, err := b.cpuOfStarts(contenders)
	if err != nil {
		return err
	}
	b.addCost("CPU time of a start, one call and an end", cpu[0], cpu[1])
	if len(cpu) > 2 {
		b.report.addOurs("The same under sandbox-runtime, without mcphost", duration(cpu[3]), "+"+duration(cpu[3]-cpu[2]))
	}
	return nil
}

func (b *bench) addCost(title string, plain, confined time.Duration) {
	b.report.addOurs(title+", not confined", duration(plain), "")
	b.report.addOurs("The same in the sandbox", duration(confined), fmt.Sprintf("%+.2f ms", (confined-plain).Seconds()*1000))
}

// cpuOfStarts returns the median CPU time of each contender with all that it has waited for,
// in a session of one call. Without the call, only a slow start would last until the scanner's index is built.
func (b *bench) cpuOfStarts(contenders []contender) (medians []time.Duration, _ error) {
	samples := make([][]time.Duration, len(contenders))
	err := b.inTurns(len(contenders), func(i int) error {
		called, err := b.newSeries(contenders[i:i+1], "64KiB")
		if err != nil {
			return err
		}
		c := called[0].client
		if err := b.hangUp(); err != nil {
			return err
		}
		samples[i] = append(samples[i], c.cmd.ProcessState.UserTime()+c.cmd.ProcessState.SystemTime())
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, times := range samples {
		slices.Sort(times)
		medians = append(medians, quantile(times, 0.5))
	}
	return medians, nil
}
