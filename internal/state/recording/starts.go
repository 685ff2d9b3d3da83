package recording

import "bufio"

// Starts reports whether the input is a recording, and consumes none of it.
func Starts(input *bufio.Reader) bool {
	first, _ := input.Peek(len(lineStart)) // an error comes again at the next read
	return string(first) == lineStart
}
