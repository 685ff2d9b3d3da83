package egress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"strings"
)

// This file swaps echoes in protocols that say where a message ends, so that nothing is held back past there.

// A frameReader swaps echoes in the WebSocket messages of a host. The end of a
// fragment moves to the start of the next, since an echo may span the two.
type frameReader struct {
	in      *bufio.Reader
	echoes  echoes
	frame   io.Reader
	rest    io.Reader // what is left of a frame of data when frame has been read
	carried []byte
}

func (r *frameReader) Read(p []byte) (int, error) { return readParts(p, &r.frame, r.next) }

func (r *frameReader) next() (_ io.Reader, err error) {
	if r.rest != nil {
		if r.carried, err = io.ReadAll(r.rest); err != nil {
			return nil, err
		}
		r.rest = nil
	}
	first, size, err := readFrameHead(r.in)
	if err != nil {
		return nil, err
	}
	const final, control = 0x80, 0x08
	swapped := &echoReader{in: &exactReader{r.in, size}, echoes: r.echoes}
	if first&control == 0 {
		swapped.in, r.rest = io.MultiReader(bytes.NewReader(r.carried), swapped.in), swapped
		size += int64(len(r.carried))
		if first&final == 0 {
			size = max(0, size-int64(r.echoes.longestStart()))
		}
	}
	return io.MultiReader(bytes.NewReader(frameHead(first, size)), io.LimitReader(swapped, size)), nil
}

func readFrameHead(in io.Reader) (first byte, size int64, err error) {
	head := make([]byte, 2, 10)
	if _, err := io.ReadFull(in, head); err != nil {
		return 0, 0, err
	}
	length := uint64(head[1])
	switch length {
	case 126:
		head = head[:4]
	case 127:
		head = head[:10]
	}
	if _, err := io.ReadFull(in, head[2:]); err != nil {
		return 0, 0, err
	}
	if len(head) > 2 {
		length = binary.BigEndian.Uint64(append(make([]byte, 10-len(head)), head[2:]...))
	}
	// A host neither masks its frames nor, since no extension was offered, compresses them.
	if head[1]&0x80 != 0 || head[0]&0x70 != 0 || length > math.MaxInt64/2 {
		return 0, 0, errMalformed
	}
	return head[0], int64(length), nil
}

func frameHead(first byte, size int64) []byte {
	switch {
	case size < 126:
		return []byte{first, byte(size)}
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(size))
	}
	return binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(size))
}

// hasMessages reports whether a body is in the framing that gRPC, gRPC-Web and Connect share.
func hasMessages(contentType string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	kind, _, _ = strings.Cut(kind, "+")
	return kind == "application/grpc" || kind == "application/grpc-web" || kind == "application/connect"
}

// A messageReader swaps echoes in each message of a gRPC body.
type messageReader struct {
	in      io.Reader
	echoes  echoes
	message io.Reader
}

func (r *messageReader) Read(p []byte) (int, error) { return readParts(p, &r.message, r.next) }

func (r *messageReader) next() (io.Reader, error) {
	head := make([]byte, 5)
	if _, err := io.ReadFull(r.in, head); err != nil {
		return nil, err
	}
	// Any other flag says that it is compressed, or that this is not gRPC.
	const endOfStream, trailers = 0x02, 0x80
	if head[0]&^(endOfStream|trailers) != 0 {
		return nil, errMalformed
	}
	content := &exactReader{r.in, int64(binary.BigEndian.Uint32(head[1:]))}
	return io.MultiReader(bytes.NewReader(head), &echoReader{in: content, echoes: r.echoes}), nil
}

// readParts reads from a part, and has next replace it when it ends.
func readParts(p []byte, part *io.Reader, next func() (io.Reader, error)) (n int, err error) {
	for {
		if *part == nil {
			if *part, err = next(); err != nil {
				return 0, err
			}
		}
		if n, err = (*part).Read(p); err != io.EOF { //nolint:errorlint // A wrapped EOF is no clean end.
			return n, err
		}
		if *part = nil; n > 0 {
			return n, nil
		}
	}
}

// An exactReader is a LimitedReader for which an early end is an error, so that the start of an echo stays held.
type exactReader struct {
	in   io.Reader
	left int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.in.Read(p[:min(int64(len(p)), r.left)])
	if r.left -= int64(n); err == io.EOF && r.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
