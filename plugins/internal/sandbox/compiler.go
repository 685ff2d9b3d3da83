package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// A few kilobytes of wasm can cost the engine minutes and gigabytes, and Go cannot stop a
// goroutine. So a child process compiles: this same program, under another name. It reads
// the module from stdin, and leaves the metered module and its machine code in a folder.

// compilerName is the argv[0] that makes a process a compiler.
const compilerName = "mcphost-plugin-compiler"

// A compiler's exit statuses, beside 0 and those of Go's runtime. The last line of its
// stderr has the cause.
const (
	exitInvalid = iota + 10
	exitOutOfMemory
	exitNotHere
)

// errNotHere marks a failure of the folder or the child, rather than of the module.
var errNotHere = errors.New("a separate process cannot compile it")

type compileTimeoutError time.Duration

func (e compileTimeoutError) Error() string {
	return fmt.Sprintf("compiling it takes more than %v; raise compile_timeout, or split its largest functions", time.Duration(e))
}

func (compileTimeoutError) Unwrap() error { return context.DeadlineExceeded }

func init() {
	if len(os.Args) == 4 && os.Args[0] == compilerName {
		status, err := compilerMain(os.Args[1], os.Args[2], os.Args[3])
		if err != nil {
			fmt.Fprintln(os.Stderr, "\n"+strings.ReplaceAll(err.Error(), "\n", " "))
		}
		syscall.Exit(status) // not os.Exit, whose race and coverage hooks sleep and print
	}
}

func compilerMain(meterVersion, memory, dir string) (status int, _ error) {
	limit, err := strconv.ParseInt(memory, 10, 64)
	if err != nil || meterVersion != meter.Version {
		return exitNotHere, errors.New("the program's file has been replaced")
	}
	if limit > 0 {
		go exitAbove(limit)
	}
	module, err := readSized(os.Stdin)
	if err != nil {
		return exitNotHere, err
	}
	go func() { // stdin ends only with the parent
		_, _ = os.Stdin.Read(make([]byte, 1))
		syscall.Exit(exitNotHere)
	}()
	m, err := wasm.Parse(module)
	if err != nil {
		return exitInvalid, err
	}
	metered, err := validateAndMeter(context.Background(), m)
	if err != nil {
		return exitInvalid, err
	}
	if err := os.WriteFile(filepath.Join(dir, meteredName), metered, 0o600); err != nil {
		return exitNotHere, err
	}
	_, err = compile(context.Background(), metered, dir)
	switch _, isFile := errors.AsType[syscall.Errno](err); {
	case isFile:
		return exitNotHere, err
	case err != nil:
		return exitInvalid, fmt.Errorf("compiling: %w", err)
	}
	return 0, nil
}

func readSized(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return data, err
}

// exitAbove ends the process once it holds more memory than limit. The collector aims lower.
func exitAbove(limit int64) {
	debug.SetMemoryLimit(limit / 4 * 3)
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	for range time.Tick(2 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64()-samples[2].Value.Uint64() > uint64(limit) {
			syscall.Exit(exitOutOfMemory)
		}
	}
}

// runCompiler has a child fill dir. It kills the child once ctx is done.
func runCompiler(ctx context.Context, m *wasm.Module, memory int64, dir string) error {
	self, err := executable()
	if err != nil {
		return fmt.Errorf("%w: %w", errNotHere, err)
	}
	var stderr bytes.Buffer
	child := exec.CommandContext(ctx, self, meter.Version, strconv.FormatInt(memory, 10), dir)
	child.Args[0], child.Stderr = compilerName, &stderr
	stdin, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err == nil {
		module := m.Sections.Encode()
		// If these fail, the child has ended, and its status says why.
		_ = binary.Write(stdin, binary.LittleEndian, uint32(len(module)))
		_, _ = stdin.Write(module)
		err = child.Wait()
	}
	lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
	switch status := child.ProcessState.ExitCode(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil:
		return nil
	case child.Process == nil:
		return fmt.Errorf("%w: %w", errNotHere, err)
	case status == exitNotHere:
		return fmt.Errorf("%w: %s", errNotHere, lines[len(lines)-1])
	case status == exitInvalid:
		return errors.New(lines[len(lines)-1])
	case status == exitOutOfMemory:
		return fmt.Errorf("%w: compiling it needs more than %s; raise compile_memory, or make it smaller", ErrMemory, size(memory))
	}
	return fmt.Errorf("the compiler ended with %w %.200q; if this machine has memory to spare, tell the plugin's author", err, lines[0])
}

// executable returns a path that runs this program's init functions.
func executable() (string, error) {
	if build, ok := debug.ReadBuildInfo(); ok && slices.ContainsFunc(build.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	}) {
		return "", errors.New("mcphost is a shared library here")
	}
	if runtime.GOOS == "linux" { // it holds even if the file has been replaced
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
