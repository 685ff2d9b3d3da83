package meter

import (
	"errors"

	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

const (
	// A function that calls nothing and costs no more than smallLeaf is not
	// worth a check of its own; callCost pays for it, roughly.
	smallLeaf = 64
	callCost  = 16
	// bytesPerFuelShift makes four bytes of bulk memory cost one instruction.
	bytesPerFuelShift = 2
)

var errInvalid = errors.New("its code is not valid; build it again")

// A survey is what must be known about a function before it is rewritten.
type survey struct {
	// costs has the most that one pass can run, first through the function and
	// then through each of its loops, inner loops aside: those pay their own way.
	costs []int32
	calls bool
}

func (w *rewriter) survey(f wasm.Function) (survey, error) {
	s := survey{costs: []int32{int32(len(f.Signature.Params) + len(f.Signature.Results))}}
	payers := []int{0} // for each open block, its place in costs
	for _, in := range w.instructions {
		if len(payers) == 0 || w.outOfRange(in, f) {
			return s, errInvalid
		}
		payer, cost := payers[len(payers)-1], int32(1)
		switch in.Op {
		case wasm.Block, wasm.If:
			payers = append(payers, payer)
		case wasm.Loop:
			payers = append(payers, len(s.costs))
			s.costs = append(s.costs, 0)
		case wasm.End:
			payers = payers[:len(payers)-1]
		case wasm.Call, wasm.CallIndirect:
			s.calls, cost = true, callCost
		default:
		}
		s.costs[payer] = min(s.costs[payer]+cost, tank)
	}
	if len(payers) > 0 {
		return s, errInvalid
	}
	return s, nil
}

// outOfRange repeats those checks of validation on which the limits rest.
func (w *rewriter) outOfRange(in wasm.Instruction, f wasm.Function) bool {
	switch in.Op {
	case wasm.GlobalGet, wasm.GlobalSet:
		return in.Index >= w.module.Globals
	case wasm.LocalGet, wasm.LocalSet, wasm.LocalTee:
		return in.Index >= f.Locals
	case wasm.TableGrow:
		return in.Index >= uint32(len(w.module.Tables))
	default:
		return false
	}
}

func (w *rewriter) meter(f wasm.Function) (_ wasm.Function, err error) {
	if w.instructions, err = wasm.Decode(w.instructions[:0], f.Code); err != nil {
		return f, err
	}
	s, err := w.survey(f)
	if err != nil {
		return f, err
	}
	stackLeft, count := f.Locals, f.Locals+1
	code := make(wasm.Code, 0, len(f.Code)+len(f.Code)/4+64)
	switch {
	case s.calls:
		code = w.enter(code, s.costs[0], w.frameBytes(f), stackLeft)
	case s.costs[0] > smallLeaf:
		code = w.burn(code, wasm.Code{}.I32(s.costs[0]))
	}
	rest, loopCosts := f.Code, s.costs[1:]
	for _, in := range w.instructions {
		original := rest[:in.Size]
		rest = rest[in.Size:]
		switch in.Op {
		case wasm.Loop:
			code = w.burn(code.Then(original), wasm.Code{}.I32(loopCosts[0]))
			loopCosts = loopCosts[1:]
		case wasm.Call, wasm.CallIndirect:
			// Restoring here is simpler than finding every way out of the callee.
			code = code.Then(original).Op(wasm.LocalGet, stackLeft).Op(wasm.GlobalSet, w.stack)
		case wasm.MemoryFill:
			code = code.Op(wasm.Call, w.fill)
		case wasm.MemoryCopy:
			code = code.Op(wasm.Call, w.copy)
		case wasm.MemoryGrow:
			code = code.Op(wasm.Call, w.growMemory)
		case wasm.TableGrow:
			code = code.Op(wasm.Call, w.growTable[in.Index])
		case wasm.MemoryInit, wasm.TableInit, wasm.TableCopy, wasm.TableFill:
			// These are bounded by the size of the file or of a table. A count
			// that overflows the fuel is out of bounds, and traps next.
			code = w.burn(code.Op(wasm.LocalTee, count), wasm.Code{}.Op(wasm.LocalGet, count)).Then(original)
		case wasm.RefFunc:
			code = code.Op(wasm.GlobalGet, w.reference(in.Index))
		default:
			code = code.Then(original)
		}
	}
	return wasm.Function{Declarations: withSpareLocals(f.Declarations), Code: code}, nil
}

// frameBytes estimates a function's native frame. Counting its length also
// bounds the work of returning from a deep recursion, which burns no fuel.
func (w *rewriter) frameBytes(f wasm.Function) int32 {
	return int32(64 + 8*int(f.Locals) + len(w.instructions)/8)
}

// burn appends code that spends fuel, and refuels if there is none left.
func (w *rewriter) burn(code, amount wasm.Code) wasm.Code {
	return w.refuelIfNegative(w.spend(code, amount))
}

// enter appends code that spends both fuel and stack, with a single branch.
func (w *rewriter) enter(code wasm.Code, cost, frameBytes int32, stackLeft uint32) wasm.Code {
	code = code.Op(wasm.GlobalGet, w.stack).I32(frameBytes).Op(wasm.I32Sub).Op(wasm.LocalTee, stackLeft).Op(wasm.GlobalSet, w.stack)
	return w.refuelIfNegative(w.spend(code, wasm.Code{}.I32(cost)).Op(wasm.LocalGet, stackLeft).Op(wasm.I32Or))
}

// spend leaves the remaining fuel on the stack.
func (w *rewriter) spend(code, amount wasm.Code) wasm.Code {
	return code.Op(wasm.GlobalGet, w.fuel).Then(amount).Op(wasm.I32Sub).Op(wasm.GlobalSet, w.fuel).Op(wasm.GlobalGet, w.fuel)
}

func (w *rewriter) refuelIfNegative(code wasm.Code) wasm.Code {
	return code.I32(0).Op(wasm.I32LtS).Op(wasm.If).Op(wasm.Call, w.refuel).Op(wasm.End)
}
