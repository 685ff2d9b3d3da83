package plugins

import (
	"bytes"
	"context"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
	"github.com/mcphost/mcphost/plugins/internal/wasi"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

const maxReasonBytes = 4 << 10

// imports is everything that a guest can reach.
func (g *guest) imports() sandbox.Imports {
	own := g.services()
	own["output"] = takingBytes("output", g.output.set)
	own["log"] = takingBytes("log", func(_ context.Context, text []byte) error {
		g.log.entry(text)
		return nil
	})
	return sandbox.Imports{wasi.Module: wasi.Functions(&g.log.stdout, &g.log.stderr), hostModule: own}
}

// guestKey finds the running guest in the context of a host function.
type guestKey struct{}

// dispatching returns imports that call the running guest's own functions.
// Imports are linked once for a module, but each clone has its own log and output.
func dispatching(imports sandbox.Imports) sandbox.Imports {
	shared := sandbox.Imports{}
	for from, functions := range imports {
		shared[from] = map[string]sandbox.HostFunction{}
		for name, f := range functions {
			f.Call = func(ctx context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
				g := ctx.Value(guestKey{}).(*guest)
				return g.functions[from][name].Call(ctx, memory, args)
			}
			shared[from][name] = f
		}
	}
	return shared
}

func takingBytes(name string, use func(context.Context, []byte) error) sandbox.HostFunction {
	return sandbox.HostFunction{
		Signature: wasm.Takes(wasm.I32, wasm.I32),
		Call: func(ctx context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
			data, ok := memory.Slice(uint32(args[0]), uint64(uint32(args[1])))
			if !ok {
				return 0, wildPointer(hostModule + "." + name + " was given")
			}
			return 0, use(ctx, data)
		},
	}
}

// An output is what the guest last gave to mcphost_v1.output.
type output struct {
	limit int
	size  int
	data  []byte // past the limit, only as much as a reason needs
}

func (o *output) tooLarge() bool { return o.limit > 0 && o.size > o.limit }

func (o *output) set(ctx context.Context, data []byte) error {
	if o.size = len(data); o.tooLarge() {
		data = data[:min(len(data), maxReasonBytes)]
	}
	if o.data = o.data[:0]; cap(o.data) < len(data) {
		o.data = make([]byte, 0, len(data)) // slices.Grow would touch it all, without a pause
	}
	return sandbox.InChunks(ctx, data, func(chunk []byte) { o.data = append(o.data, chunk...) })
}

// clear lets go of the data, which a Verdict may own by now.
func (o *output) clear() { o.size, o.data = 0, nil }

// reason returns the output as bounded, valid text. It cuts between words,
// since redaction would not recognise half of a secret.
func (o *output) reason() []byte {
	const ellipsis = "..."
	text := bytes.ToValidUTF8(o.data[:min(o.size, maxReasonBytes)], []byte("?"))
	if o.size > maxReasonBytes {
		text = text[:min(len(text), maxReasonBytes-len(ellipsis))]
		text = append(text[:bytes.LastIndexAny(text, " \t\n")+1], ellipsis...)
	}
	return text
}
