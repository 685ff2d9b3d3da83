// Package wasi is WASI preview 1 for a guest that has clocks, randomness, an
// empty stdin, stdout and stderr, and nothing else.
//
// The engine's own WASI is not used: there, the guest's arguments decide how
// long a call runs and how much it allocates, outside any limit.
package wasi

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// Module is the name under which guests import WASI.
const Module = "wasi_snapshot_preview1"

// Error numbers.
const (
	success      = 0
	badFile      = 8
	badAddress   = 21
	invalid      = 28
	notSupported = 58
	notSeekable  = 70
)

// maxItems bounds the buffers or subscriptions of one call, as IOV_MAX does.
const maxItems = 1024

type call = func(ctx context.Context, memory sandbox.Memory, args []uint64) (uint32, error)

type system struct {
	stdout, stderr io.Writer
	started        time.Time
}

// Functions returns all of WASI. The writers must neither block nor fail.
func Functions(stdout, stderr io.Writer) map[string]sandbox.HostFunction {
	const i32, i64 = wasm.I32, wasm.I64
	s := &system{stdout, stderr, time.Now()}
	functions := map[string]sandbox.HostFunction{"proc_exit": {Signature: wasm.Takes(i32), Call: exit}}
	add := func(name string, f call, params ...wasm.ValueType) {
		functions[name] = sandbox.HostFunction{Signature: wasm.Takes(params...).Returns(i32), Call: f}
	}
	add("args_get", always(success), i32, i32)
	add("args_sizes_get", noStrings, i32, i32)
	add("environ_get", always(success), i32, i32)
	add("environ_sizes_get", noStrings, i32, i32)
	add("clock_res_get", s.clockResolution, i32, i32)
	add("clock_time_get", s.clockTime, i32, i64, i32)
	add("poll_oneoff", s.poll, i32, i32, i32, i32)
	add("random_get", random, i32, i32)
	add("sched_yield", always(success))
	add("proc_raise", always(notSupported), i32)

	add("fd_read", read, i32, i32, i32, i32)
	add("fd_write", s.write, i32, i32, i32, i32)
	add("fd_fdstat_get", descriptorStatus, i32, i32)
	add("fd_filestat_get", fileStatus, i32, i32)
	add("fd_close", onStreams(success), i32)
	add("fd_datasync", onStreams(success), i32)
	add("fd_sync", onStreams(success), i32)
	add("fd_pread", onStreams(notSeekable), i32, i32, i32, i64, i32)
	add("fd_pwrite", onStreams(notSeekable), i32, i32, i32, i64, i32)
	add("fd_seek", onStreams(notSeekable), i32, i64, i32, i32)
	add("fd_tell", onStreams(notSeekable), i32, i32)
	add("fd_prestat_get", always(badFile), i32, i32)
	add("fd_prestat_dir_name", always(badFile), i32, i32, i32)

	refuse := onStreams(notSupported)
	add("fd_advise", refuse, i32, i64, i64, i32)
	add("fd_allocate", refuse, i32, i64, i64)
	add("fd_fdstat_set_flags", refuse, i32, i32)
	add("fd_fdstat_set_rights", refuse, i32, i64, i64)
	add("fd_filestat_set_size", refuse, i32, i64)
	add("fd_filestat_set_times", refuse, i32, i64, i64, i32)
	add("fd_readdir", refuse, i32, i32, i32, i64, i32)
	add("fd_renumber", refuse, i32, i32)
	add("path_create_directory", refuse, i32, i32, i32)
	add("path_filestat_get", refuse, i32, i32, i32, i32, i32)
	add("path_filestat_set_times", refuse, i32, i32, i32, i32, i64, i64, i32)
	add("path_link", refuse, i32, i32, i32, i32, i32, i32, i32)
	add("path_open", refuse, i32, i32, i32, i32, i32, i64, i64, i32, i32)
	add("path_readlink", refuse, i32, i32, i32, i32, i32, i32)
	add("path_remove_directory", refuse, i32, i32, i32)
	add("path_rename", refuse, i32, i32, i32, i32, i32, i32)
	add("path_symlink", always(badFile), i32, i32, i32, i32, i32)
	add("path_unlink_file", refuse, i32, i32, i32)
	add("sock_accept", refuse, i32, i32, i32)
	add("sock_recv", refuse, i32, i32, i32, i32, i32, i32)
	add("sock_send", refuse, i32, i32, i32, i32, i32)
	add("sock_shutdown", refuse, i32, i32)
	return functions
}

func always(errno uint32) call {
	return func(context.Context, sandbox.Memory, []uint64) (uint32, error) { return errno, nil }
}

func exit(_ context.Context, _ sandbox.Memory, args []uint64) (uint32, error) {
	return 0, fmt.Errorf("it exited with status %d; see its log, and fix it or tell its author", uint32(args[0]))
}

func noStrings(_ context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	return max(put32(memory, args[0], 0), put32(memory, args[1], 0)), nil
}

func random(ctx context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	buffer, ok := memory.Slice(uint32(args[0]), uint64(uint32(args[1])))
	if !ok {
		return badAddress, nil
	}
	return success, sandbox.InChunks(ctx, buffer, func(chunk []byte) { _, _ = rand.Read(chunk) })
}

// put stores a result and returns an error number.
func put(memory sandbox.Memory, address uint64, value []byte) uint32 {
	place, ok := memory.Slice(uint32(address), uint64(len(value)))
	if !ok {
		return badAddress
	}
	copy(place, value)
	return success
}

func put32(memory sandbox.Memory, address uint64, value uint32) uint32 {
	return put(memory, address, binary.LittleEndian.AppendUint32(make([]byte, 0, 4), value))
}

func put64(memory sandbox.Memory, address, value uint64) uint32 {
	return put(memory, address, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), value))
}
