// This guest speaks the ABI directly, and does what the name of the tool says.
package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

func main() {}

var (
	input []byte
	hoard [][]byte
)

//go:wasmimport mcphost_v1 output
func output(text string)

//go:wasmexport mcphost_v1_alloc
func alloc(size uint32) *byte {
	input = make([]byte, size+1)
	return unsafe.SliceData(input)
}

//go:wasmexport mcphost_v1_filter
func filter(_, metaSize, _, messageSize uint32) uint32 {
	var meta struct{ Tool string }
	if err := json.Unmarshal(input[:metaSize], &meta); err != nil {
		panic(err)
	}
	switch message := input[metaSize:][:messageSize]; meta.Tool {
	case "reencode":
		var value any
		if err := json.Unmarshal(message, &value); err != nil {
			output(err.Error())
			return 2
		}
		return replace(value)
	case "collect":
		done := make(chan int)
		go func() { runtime.GC(); done <- len(message) }()
		return replace(<-done)
	case "look":
		return replace(look())
	case "panic":
		panic("the guest gives up")
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "loop":
		for {
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "recurse":
		return recurse(1)
	}
	return 0
}

func recurse(n uint32) uint32 { return recurse(n+1) + n }

func replace(value any) uint32 {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	output(string(text))
	return 1
}

func look() map[string]any {
	fmt.Println("to stdout")
	fmt.Fprint(os.Stderr, "to stderr")
	stdin, stdinErr := io.ReadAll(os.Stdin)
	_, dirErr := os.ReadDir("/")
	_, _, socketErr := syscall.Accept(3)
	start := time.Now()
	time.Sleep(5 * time.Millisecond)
	return map[string]any{
		"Args": os.Args, "Env": os.Environ(), "Random": rand.Text(), "Now": start.UnixNano(), "Slept": time.Since(start),
		"EmptyStdin": len(stdin) == 0 && stdinErr == nil, "Files": dirErr == nil, "Sockets": socketErr == nil,
	}
}
