// mcphost plugin ABI 1 for C. Include this in one file of a plugin, and define
// plugin_configure and plugin_filter there. Build it with
//
//   clang --target=wasm32-wasi -mexec-model=reactor -O2 -s -o plugin.wasm plugin.c
#ifndef MCPHOST_H
#define MCPHOST_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// UTF-8, with no NUL at the end. A plugin may change the text that it is given,
// which is valid until its function returns.
typedef struct {
	char *data;
	size_t size;
} mcphost_text;

typedef enum { MCPHOST_PASS, MCPHOST_REPLACE, MCPHOST_DENY, MCPHOST_ASK } mcphost_verdict;

// Called once for each instance. Return true to accept the settings, having
// perhaps output {"on":["call"]} to choose points; or output why not.
static bool plugin_configure(mcphost_text settings);

// Output the replacement or the reason before returning any verdict but a pass.
static mcphost_verdict plugin_filter(mcphost_text meta, mcphost_text message);

#define MCPHOST_IMPORT(name) __attribute__((import_module("mcphost_v1"), import_name(name)))
#define MCPHOST_EXPORT(name) __attribute__((export_name("mcphost_v1_" name)))

// The host copies the bytes at once. The last output wins.
MCPHOST_IMPORT("output") void mcphost_output(const char *data, size_t size);
MCPHOST_IMPORT("log") void mcphost_log(const char *data, size_t size);

static inline void mcphost_output_string(const char *text) { mcphost_output(text, strlen(text)); }

// mcphost_next_string returns the inside of the next JSON string in *rest, with
// its escapes as they are, and moves *rest past it. At the end, data is NULL.
static inline mcphost_text mcphost_next_string(mcphost_text *rest) {
	char *end = rest->data + rest->size, *start = memchr(rest->data, '"', rest->size);
	if (start == NULL) return (mcphost_text){0};
	for (char *p = ++start; p < end; p += *p == '\\' ? 2 : 1) {
		if (*p != '"') continue;
		*rest = (mcphost_text){p + 1, (size_t)(end - p - 1)};
		return (mcphost_text){start, (size_t)(p - start)};
	}
	return (mcphost_text){0};
}

static inline bool mcphost_equals(mcphost_text text, const char *other) {
	return text.data != NULL && text.size == strlen(other) && memcmp(text.data, other, text.size) == 0;
}

// mcphost_meta returns a member of meta, such as "tool", with its escapes as they are.
static inline mcphost_text mcphost_meta(mcphost_text meta, const char *name) {
	for (;;) {
		mcphost_text key = mcphost_next_string(&meta);
		mcphost_text value = mcphost_next_string(&meta);
		if (key.data == NULL || mcphost_equals(key, name)) return value;
	}
}

MCPHOST_EXPORT("alloc") char *mcphost_v1_alloc(size_t size) {
	static char *input;
	static size_t capacity;
	if (size >= capacity) {
		free(input);
		input = malloc(size + 1);
		capacity = input != NULL ? size + 1 : 0;
	}
	return input;
}

MCPHOST_EXPORT("configure") int mcphost_v1_configure(char *settings, size_t size) {
	return plugin_configure((mcphost_text){settings, size}) ? 0 : 1;
}

MCPHOST_EXPORT("filter") int mcphost_v1_filter(char *meta, size_t meta_size, char *message, size_t size) {
	return plugin_filter((mcphost_text){meta, meta_size}, (mcphost_text){message, size});
}

#endif
