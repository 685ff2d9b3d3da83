package guest

import "unsafe"

//go:wasmimport mcphost_v1 output
func hostOutput(text string)

//go:wasmimport mcphost_v1 facts
func hostFacts(facts string)

//go:wasmimport mcphost_v1 marker
func importMarker(label, value string, buffer *byte, size uint32) uint32

//go:wasmimport mcphost_v1 state_get
func importStateGet(key string, buffer *byte, size uint32) uint32

//go:wasmimport mcphost_v1 state_set
func hostSetState(key, value string)

//go:wasmimport mcphost_v1 arguments
func importArguments(buffer *byte, size uint32) uint32

func hostMarker(label, value string) string {
	return receive(func(buffer *byte, size uint32) uint32 { return importMarker(label, value, buffer, size) })
}

func hostState(key string) string {
	return receive(func(buffer *byte, size uint32) uint32 { return importStateGet(key, buffer, size) })
}

func hostArguments() string {
	return receive(func(buffer *byte, size uint32) uint32 { return importArguments(buffer, size) })
}

// scratch holds any marker, and most values.
var scratch [256]byte

// receive calls an import that gives bytes, again if they did not fit.
func receive(give func(buffer *byte, size uint32) uint32) string {
	size := give(&scratch[0], uint32(len(scratch)))
	if size <= uint32(len(scratch)) {
		return string(scratch[:size])
	}
	buffer := make([]byte, size)
	return unsafe.String(&buffer[0], give(&buffer[0], size))
}

//go:wasmexport mcphost_v1_manifest
func exportManifest() { hostOutput(manifest) }

// input keeps the latest buffer from the collector while the host fills it. Each
// call gets a new one, so a plugin may keep any string that it was given.
var input []byte

//go:wasmexport mcphost_v1_alloc
func exportAlloc(size uint32) unsafe.Pointer {
	input = make([]byte, max(size, 1))
	return unsafe.Pointer(&input[0])
}

//go:wasmexport mcphost_v1_configure
func exportConfigure(settings string) int32 {
	wish, err := registered.configure(settings)
	if err != nil {
		hostOutput(err.Error())
		return 1
	}
	if wish != "" {
		hostOutput(wish)
	}
	return 0
}

//go:wasmexport mcphost_v1_filter
func exportFilter(meta, message string) int32 {
	status, output := registered.answer(meta, message)
	if output != "" {
		hostOutput(output)
	}
	input = nil
	return status
}
