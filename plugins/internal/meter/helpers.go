package meter

import "github.com/mcphost/mcphost/plugins/internal/wasm"

// chunk is the most that memory.fill and memory.copy do without a pause.
const chunk = 1 << 20

// The parameters of memory.fill and memory.copy.
const (
	target = iota
	source // or the value to fill with
	length
)

func (w *rewriter) addHelpers() {
	bulk := wasm.Takes(wasm.I32, wasm.I32, wasm.I32)
	w.refuel = w.addFunction(wasm.Takes(), w.refuelCode())
	w.fill = w.addFunction(bulk, w.fillCode())
	w.copy = w.addFunction(bulk, w.copyCode())
	w.growMemory = w.addFunction(wasm.Takes(wasm.I32).Returns(wasm.I32), w.growCode(0, wasm.PageSize, get(0).Op(wasm.MemoryGrow, 0)))
	for i, table := range w.module.Tables {
		w.growTable = append(w.growTable, w.addFunction(wasm.Takes(table.Type, wasm.I32).Returns(wasm.I32), w.growTableCode(uint32(i))))
	}
}

// refuelCode grows the memory by nothing. The engine does that in Go, where
// the scheduler gets its turn; an import would shift every function's index.
func (w *rewriter) refuelCode() wasm.Code {
	return w.faultIf(wasm.Code{}.Op(wasm.GlobalGet, w.stack).I32(0).Op(wasm.I32LtS), OutOfStack).
		I32(0).Op(wasm.MemoryGrow, 0).Op(wasm.Drop).
		Op(wasm.GlobalGet, w.stop).Op(wasm.If).Op(wasm.Unreachable).Op(wasm.End).
		I32(tank).Op(wasm.GlobalSet, w.fuel)
}

func (w *rewriter) fillCode() wasm.Code {
	fill := wasm.Code{}.Op(wasm.MemoryFill, 0)
	step := get(target, source).I32(chunk).Then(fill).Then(advance(target, chunk))
	return w.inChunks(fill, inBounds(target), step)
}

func (w *rewriter) copyCode() wasm.Code {
	move := wasm.Code{}.Op(wasm.MemoryCopy, 0, 0)
	// Where the ranges overlap, the source must be read before it is overwritten.
	step := get(target, source).Op(wasm.I32GtU).Op(wasm.If).
		Then(get(target, length)).Op(wasm.I32Add).Then(get(source, length)).Op(wasm.I32Add).I32(chunk).Then(move).
		Op(wasm.Else).
		Then(get(target, source)).I32(chunk).Then(move).Then(advance(target, chunk)).Then(advance(source, chunk)).
		Op(wasm.End)
	return w.inChunks(move, inBounds(target).Then(inBounds(source)).Op(wasm.I32And), step)
}

// inChunks runs step for all but the last chunk, and then the operation itself.
// A range that does not fit goes straight there, to trap with nothing written.
func (w *rewriter) inChunks(operation, fits, step wasm.Code) wasm.Code {
	isLong := get(length).I32(chunk).Op(wasm.I32GtU)
	code := wasm.Code{}.Then(isLong).Op(wasm.If).Then(fits).Op(wasm.If).Op(wasm.Loop).
		Then(advance(length, -chunk)).Then(step).Op(wasm.Call, w.refuel).Then(isLong).Op(wasm.BrIf, 0).
		Op(wasm.End).Op(wasm.End).Op(wasm.End)
	return w.burn(code, get(length).I32(bytesPerFuelShift).Op(wasm.I32ShrU)).Then(get(target, source, length)).Then(operation)
}

// growCode takes the price of grow from the room. Its last parameter is the
// number of units. Past the limit it traps: a filter that carried on without
// the memory that it needs might pass what it has not examined.
func (w *rewriter) growCode(units uint32, unitBytes int64, grow wasm.Code) wasm.Code {
	result := units + 1
	price := get(units).Op(wasm.I64ExtendI32U).I64(unitBytes).Op(wasm.I64Mul)
	return w.faultIf(wasm.Code{}.Then(price).Op(wasm.GlobalGet, w.room).Op(wasm.I64GtU), OutOfRoom).
		Then(grow).Op(wasm.LocalTee, result).I32(-1).Op(wasm.I32Ne).Op(wasm.If).
		Op(wasm.GlobalGet, w.room).Then(price).Op(wasm.I64Sub).Op(wasm.GlobalSet, w.room).
		Op(wasm.End).Then(get(result))
}

func (w *rewriter) growTableCode(table uint32) wasm.Code {
	const value, elements = 0, 1
	tooLarge := get(elements).I32(wasm.MaxTableElements).Op(wasm.TableSize, table).Op(wasm.I32Sub).Op(wasm.I32GtU)
	return w.growCode(elements, ElementBytes, w.faultIf(tooLarge, TableTooLarge).Then(get(value, elements)).Op(wasm.TableGrow, table))
}

func (w *rewriter) faultIf(condition wasm.Code, fault int32) wasm.Code {
	return condition.Op(wasm.If).I32(fault).Op(wasm.GlobalSet, w.fault).Op(wasm.Unreachable).Op(wasm.End)
}

func inBounds(start uint32) wasm.Code {
	return get(start).Op(wasm.I64ExtendI32U).Then(get(length)).Op(wasm.I64ExtendI32U).Op(wasm.I64Add).
		Op(wasm.MemorySize, 0).Op(wasm.I64ExtendI32U).I64(wasm.PageSize).Op(wasm.I64Mul).Op(wasm.I64LeU)
}

func advance(local uint32, by int32) wasm.Code {
	return get(local).I32(by).Op(wasm.I32Add).Op(wasm.LocalSet, local)
}

func get(locals ...uint32) (code wasm.Code) {
	for _, local := range locals {
		code = code.Op(wasm.LocalGet, local)
	}
	return code
}
