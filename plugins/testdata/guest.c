// A guest with several kinds of work. The first byte of the message picks one;
// a message that starts with "{" is scanned for a word, as a real filter would.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

#define EXPORT(name) __attribute__((export_name(name)))
enum { PASS, REPLACE, DENY };

__attribute__((import_module("mcphost_v1"), import_name("output"))) void output(const void *data, size_t size);

EXPORT("mcphost_v1_alloc") void *alloc(size_t size) {
	static void *input;
	free(input);
	return input = malloc(size + 1);
}

static int number(double value) {
	char text[64];
	output(text, snprintf(text, sizeof text, "%.17g", value));
	return REPLACE;
}

static int compare(const void *a, const void *b) { return *(const uint8_t *)a - *(const uint8_t *)b; }

static uint32_t fibonacci(uint32_t n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

static uint32_t hash(const uint8_t *text, size_t size) {
	uint32_t sum = 2166136261;
	for (size_t i = 0; i < size; i++) sum = (sum ^ text[i]) * 16777619;
	return sum;
}

static uint32_t depth(const uint8_t *text, size_t size) {
	uint32_t now = 0, most = 0;
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '"') {
			for (i++; i < size && text[i] != '"'; i++) i += text[i] == '\\';
		} else if (text[i] == '{' || text[i] == '[') {
			if (++now > most) most = now;
		} else if (text[i] == '}' || text[i] == ']') {
			now--;
		}
	}
	return most;
}

static uint32_t quotes(const uint8_t *text, size_t size) {
	uint32_t count = 0;
	size_t i = 0;
#ifdef __wasm_simd128__
	for (; i + 16 <= size; i += 16)
		count += __builtin_popcount(wasm_i8x16_bitmask(wasm_i8x16_eq(wasm_v128_load(text + i), wasm_i8x16_splat('"'))));
#endif
	for (; i < size; i++) count += text[i] == '"';
	return count;
}

EXPORT("mcphost_v1_filter") int filter(const char *meta, size_t meta_size, uint8_t *text, size_t size) {
	text[size] = 0;
	switch (text[0]) {
	case 'd': return number(depth(text, size));
	case 'f': return number(fibonacci(size % 32));
	case 'h': return number(hash(text, size) / 7.0);
	case 'q': return number(quotes(text, size));
	case 'p': printf("%zu bytes\n", size); return PASS;
	case 'm': memmove(text + size / 4, text, size / 2); memset(text, '-', size / 4); break;
	case 's': qsort(text, size, 1, compare); break;
	case 'u': for (size_t i = 0; i < size; i++) text[i] -= text[i] >= 'a' && text[i] <= 'z' ? 32 : 0; break;
	default: return strstr((char *)text, "forbidden") ? DENY : PASS;
	}
	output(text, size);
	return REPLACE;
}
