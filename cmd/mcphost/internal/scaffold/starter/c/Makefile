# On Debian, this needs clang, lld, wasi-libc and libclang-rt-dev-wasm32.
# Elsewhere, install wasi-sdk and run: make CC=/path/to/wasi-sdk/bin/clang
CC = clang
CFLAGS = -O2 -Wall -Wextra

plugin.wasm: plugin.c manifest.json sdk/mcphost.h
	$(CC) --target=wasm32-wasi -mexec-model=reactor $(CFLAGS) -Wl,--strip-debug -o $@ plugin.c

.PHONY: test
test: plugin.wasm
	mcphost plugin run plugin.wasm --expect expected.txt < messages.jsonl
