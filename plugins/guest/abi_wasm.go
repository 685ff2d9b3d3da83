package guest

import "unsafe"

//go:wasmimport mcphost_v1 output
func hostOutput(text string)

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
