// The SDK for mcphost plugins written in C. Include this in one file of a plugin,
// and define plugin_configure and plugin_filter there. Build it with
//
//   clang --target=wasm32-wasi -mexec-model=reactor -O2 -Wl,--strip-debug -o plugin.wasm plugin.c
//
// Each text that a plugin is given, or that a function here returns, is valid until
// plugin_configure or plugin_filter returns. Do not free it. Out of memory is a trap.
#ifndef MCPHOST_H
#define MCPHOST_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// UTF-8, with no NUL at the end. Where there is no such text, data is NULL.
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

// MCPHOST_MANIFEST("manifest.json"); puts that file in the module. clang looks for it in the
// working folder, and in those of -I.
#define MCPHOST_MANIFEST(file) __asm__(".section .custom_section.mcphost_v1_manifest,\"\",@\n.incbin \"" file "\"\n")

#define MCPHOST_IMPORT(name) __attribute__((import_module("mcphost_v1"), import_name(name)))
#define MCPHOST_EXPORT(name) __attribute__((export_name("mcphost_v1_" name)))

// ---- Text and memory

static inline mcphost_text mcphost_from(const char *text) { return (mcphost_text){(char *)text, strlen(text)}; }

static inline bool mcphost_equals(mcphost_text text, const char *other) {
	return text.data != NULL && text.size == strlen(other) && memcmp(text.data, other, text.size) == 0;
}

// The blocks of the current call, each of which starts with the address of the one before.
static void *mcphost_blocks_;

// mcphost_allocate returns memory that lasts for the current call.
static inline void *mcphost_allocate(size_t size) {
	const size_t header = 16; // keeps malloc's alignment
	char *block = size < SIZE_MAX - header ? malloc(header + size) : NULL;
	if (block == NULL) __builtin_trap();
	*(void **)block = mcphost_blocks_;
	mcphost_blocks_ = block;
	return block + header;
}

static inline void mcphost_free_all_(void) {
	while (mcphost_blocks_ != NULL) {
		void *block = mcphost_blocks_;
		mcphost_blocks_ = *(void **)block;
		free(block);
	}
}

// A text that grows. Start with {0}.
typedef struct {
	mcphost_text text;
	size_t capacity;
} mcphost_buffer;

static inline void mcphost_append(mcphost_buffer *b, const void *data, size_t size) {
	if (size >= b->capacity - b->text.size) {
		b->capacity = 2 * b->text.size + size + 16;
		char *grown = mcphost_allocate(b->capacity);
		b->text.data = b->text.size > 0 ? memcpy(grown, b->text.data, b->text.size) : grown;
	}
	if (size > 0) memcpy(b->text.data + b->text.size, data, size);
	b->text.size += size;
}

// ---- The host

// The host copies the bytes at once. The last output wins.
MCPHOST_IMPORT("output") void mcphost_output(const char *data, size_t size);
MCPHOST_IMPORT("log") void mcphost_log(const char *data, size_t size);

static inline void mcphost_output_string(const char *text) { mcphost_output(text, strlen(text)); }

// The rest of this part works only within plugin_filter.

// mcphost_facts gives policies a JSON object about this message, as input.facts.NAME.
MCPHOST_IMPORT("facts") void mcphost_facts(const char *object, size_t size);

MCPHOST_IMPORT("marker") size_t mcphost_marker_(const char *, size_t, const char *, size_t, char *, size_t);
MCPHOST_IMPORT("state_get") size_t mcphost_state_get_(const char *, size_t, char *, size_t);
MCPHOST_IMPORT("state_set") void mcphost_state_set_(const char *, size_t, const char *, size_t);
MCPHOST_IMPORT("arguments") size_t mcphost_arguments_(char *, size_t);

// mcphost_marker returns a marker to put where value was cut or masked. mcphost refuses a
// call that would save it. The label has 1 to 32 lower-case letters, digits, - and _.
static inline mcphost_text mcphost_marker(const char *label, mcphost_text value) {
	const size_t most = 128;
	char *marker = mcphost_allocate(most);
	return (mcphost_text){marker, mcphost_marker_(label, strlen(label), value.data, value.size, marker, most)};
}

// mcphost_state returns a value of the plugin's state, which lasts for the session. It
// is empty if the key is not set.
static inline mcphost_text mcphost_state(mcphost_text key) {
	size_t size = mcphost_state_get_(key.data, key.size, NULL, 0);
	char *value = mcphost_allocate(size);
	return (mcphost_text){value, mcphost_state_get_(key.data, key.size, value, size)};
}

// mcphost_set_state sets a key, or removes it if the value is empty.
static inline void mcphost_set_state(mcphost_text key, mcphost_text value) {
	mcphost_state_set_(key.data, key.size, value.data, value.size);
}

// mcphost_arguments returns the arguments of the call that a result answers, as JSON. It
// is empty at the other points.
static inline mcphost_text mcphost_arguments(void) {
	size_t size = mcphost_arguments_(NULL, 0);
	char *object = mcphost_allocate(size);
	return (mcphost_text){object, mcphost_arguments_(object, size)};
}

// ---- JSON, which must be valid, as all that mcphost gives is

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

// mcphost_meta returns a member of meta, such as "tool", with its escapes as they are.
static inline mcphost_text mcphost_meta(mcphost_text meta, const char *name) {
	for (;;) {
		mcphost_text key = mcphost_next_string(&meta);
		mcphost_text value = mcphost_next_string(&meta);
		if (key.data == NULL || mcphost_equals(key, name)) return value;
	}
}

static inline uint32_t mcphost_code_unit_(const unsigned char *escape) {
	uint32_t unit = 0;
	for (int i = 2; i < 6; i++) unit = unit << 4 | (escape[i] <= '9' ? escape[i] - '0' : (escape[i] | 0x20) - 'a' + 10);
	return unit;
}

// mcphost_read_escape_ returns the size of the escape at text. Half a surrogate pair means U+FFFD.
static inline size_t mcphost_read_escape_(const char *text, uint32_t *c) {
	static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
	const unsigned char *p = (const unsigned char *)text;
	if (p[1] != 'u') {
		const char *letter = strchr(letters, p[1]);
		*c = letter != NULL ? (uint32_t)controls[letter - letters] : p[1];
		return 2;
	}
	uint32_t high = mcphost_code_unit_(p);
	uint32_t low = high >> 10 == 0xD800 >> 10 && p[6] == '\\' && p[7] == 'u' ? mcphost_code_unit_(p + 6) : 0;
	bool is_pair = low >> 10 == 0xDC00 >> 10;
	*c = is_pair ? 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF)) : high >> 11 == 0xD800 >> 11 ? 0xFFFD : high;
	return is_pair ? 12 : 6;
}

// mcphost_read_utf8_ returns the size of the character at p, or 0 if an edit has broken it.
static inline size_t mcphost_read_utf8_(const unsigned char *p, size_t left, uint32_t *c) {
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t size = p[0] < 0x80 ? 1 : p[0] < 0xC0 ? 0 : p[0] < 0xE0 ? 2 : p[0] < 0xF0 ? 3 : p[0] < 0xF8 ? 4 : 0;
	*c = size == 1 ? p[0] : p[0] & (0x7F >> size);
	for (size_t i = 1; i < size; i++) {
		if (i >= left || p[i] >> 6 != 2) return 0;
		*c = *c << 6 | (p[i] & 0x3F);
	}
	return *c < least[size] || *c > 0x10FFFF || *c >> 11 == 0xD800 >> 11 ? 0 : size;
}

// mcphost_unescape returns the text that the inside of a JSON string stands for.
static inline mcphost_text mcphost_unescape(mcphost_text spelt) {
	if (spelt.size == 0 || memchr(spelt.data, '\\', spelt.size) == NULL) return spelt;
	mcphost_text text = {mcphost_allocate(spelt.size), 0};
	for (size_t i = 0; i < spelt.size;) {
		if (spelt.data[i] != '\\') {
			text.data[text.size++] = spelt.data[i++];
			continue;
		}
		uint32_t c;
		i += mcphost_read_escape_(spelt.data + i, &c);
		int more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
		text.data[text.size++] = (char)(more == 0 ? c : 0xFF80u >> more | c >> 6 * more);
		while (more-- > 0) text.data[text.size++] = (char)(0x80 | (c >> 6 * more & 0x3F));
	}
	return text;
}

// mcphost_string returns the text of a JSON value that is a string.
static inline mcphost_text mcphost_string(mcphost_text value) {
	if (value.size < 2 || value.data[0] != '"') return (mcphost_text){0};
	return mcphost_unescape((mcphost_text){value.data + 1, value.size - 2});
}

typedef struct {
	uint32_t c;
	mcphost_text spelt;
} mcphost_escape_;

static inline int mcphost_order_escapes_(const void *a, const void *b) {
	return (int)((const mcphost_escape_ *)a)->c - (int)((const mcphost_escape_ *)b)->c;
}

// mcphost_respell_ adds text as the inside of a JSON string, with the escapes that original
// has. That keeps the bytes of the parts which an edit has left alone.
static inline void mcphost_respell_(mcphost_buffer *out, mcphost_text text, mcphost_text original) {
	bool is_escaped[128] = {0};
	mcphost_buffer escapes = {0};
	for (size_t i = 0; i < original.size; i++) {
		if (original.data[i] != '\\') continue;
		mcphost_escape_ escape = {0, {original.data + i, 0}};
		escape.spelt.size = mcphost_read_escape_(escape.spelt.data, &escape.c);
		i += escape.spelt.size - 1;
		if (escape.c >= 128 || !is_escaped[escape.c]) mcphost_append(&escapes, &escape, sizeof escape);
		if (escape.c < 128) is_escaped[escape.c] = true;
	}
	size_t count = escapes.text.size / sizeof(mcphost_escape_), copied = 0;
	if (count > 0) qsort(escapes.text.data, count, sizeof(mcphost_escape_), mcphost_order_escapes_);

	for (size_t i = 0; i < text.size;) {
		mcphost_escape_ key;
		size_t start = i, size = mcphost_read_utf8_((unsigned char *)text.data + i, text.size - i, &key.c);
		i += size > 0 ? size : 1;
		bool may_be_chosen = size > 0 && count > 0 && (key.c >= 128 || is_escaped[key.c]);
		mcphost_escape_ *chosen = may_be_chosen ? bsearch(&key, escapes.text.data, count, sizeof key, mcphost_order_escapes_) : NULL;
		if (size > 0 && chosen == NULL && key.c >= ' ' && key.c != '"' && key.c != '\\') continue;

		static const char plain[] = "\"\\\n\r\t", shorts[] = "\\\"\\\\\\n\\r\\t", digits[] = "0123456789abcdef";
		const char *has_short = memchr(plain, (int)key.c, sizeof plain - 1);
		mcphost_append(out, text.data + copied, start - copied);
		copied = i;
		if (size == 0) mcphost_append(out, "\xEF\xBF\xBD", 3);
		else if (chosen != NULL) mcphost_append(out, chosen->spelt.data, chosen->spelt.size);
		else if (has_short != NULL) mcphost_append(out, shorts + 2 * (has_short - plain), 2);
		else mcphost_append(out, (char[]){'\\', 'u', '0', '0', digits[key.c >> 4], digits[key.c & 15]}, 6);
	}
	mcphost_append(out, text.data + copied, text.size - copied);
}

// mcphost_append_quoted adds text as a JSON string, with its quotes.
static inline void mcphost_append_quoted(mcphost_buffer *out, mcphost_text text) {
	mcphost_append(out, "\"", 1);
	mcphost_respell_(out, text, (mcphost_text){0});
	mcphost_append(out, "\"", 1);
}

// Who defines the keys in a part of a message: MCP, a JSON Schema, or a tool.
typedef enum { MCPHOST_PROTOCOL_, MCPHOST_SCHEMA_, MCPHOST_FREE_FORM_ } mcphost_zone_;

// A step leads into one member or element.
typedef struct {
	mcphost_text key;   // for an element, the key of its array
	int index;          // -1 for a member
	mcphost_zone_ zone; // of the object or array
	char *start;        // of the object or array
} mcphost_step_;

// A walk visits each value of a JSON text as it ends, and knows the path to it.
typedef struct {
	mcphost_text rest;
	mcphost_buffer steps;
	mcphost_step_ *path;
	size_t depth;
} mcphost_walk_;

static inline mcphost_text mcphost_key_(const mcphost_walk_ *w) { return w->depth > 0 ? w->path[w->depth - 1].key : (mcphost_text){0}; }

static inline bool mcphost_is_any_(mcphost_text key, const char *const *names) {
	while (*names != NULL && !mcphost_equals(key, *names)) names++;
	return *names != NULL;
}

#define MCPHOST_IS_(key, ...) mcphost_is_any_(key, (const char *const[]){__VA_ARGS__, NULL})

static inline mcphost_zone_ mcphost_zone_of_(const mcphost_walk_ *w) {
	mcphost_text key = mcphost_key_(w);
	if (w->depth > 0 && w->path[w->depth - 1].zone != MCPHOST_PROTOCOL_) return w->path[w->depth - 1].zone;
	if (MCPHOST_IS_(key, "structuredContent", "data")) return MCPHOST_FREE_FORM_;
	if (w->depth == 2 && mcphost_equals(key, "arguments") && mcphost_equals(w->path[0].key, "params")) return MCPHOST_FREE_FORM_;
	return key.size >= 6 && memcmp(key.data + key.size - 6, "Schema", 6) == 0 ? MCPHOST_SCHEMA_ : MCPHOST_PROTOCOL_;
}

static inline mcphost_text mcphost_next_value_(mcphost_walk_ *w) {
	bool wants_key = false;
	while (w->rest.size > 0) {
		char *start = w->rest.data, c = *start;
		mcphost_step_ *last = w->depth > 0 ? &w->path[w->depth - 1] : NULL;
		mcphost_text inside = c == '"' ? mcphost_next_string(&w->rest) : (mcphost_text){0};
		if (inside.data == NULL) w->rest = (mcphost_text){start + 1, w->rest.size - 1};

		if (c == '{' || c == '[') {
			mcphost_step_ step = {c == '[' ? mcphost_key_(w) : (mcphost_text){0}, c == '[' ? 0 : -1, mcphost_zone_of_(w), start};
			w->steps.text.size = w->depth++ * sizeof step;
			mcphost_append(&w->steps, &step, sizeof step);
			w->path = (mcphost_step_ *)(void *)w->steps.text.data;
			wants_key = c == '{';
		} else if (c == ',' && last != NULL) {
			wants_key = last->index < 0;
			last->index += !wants_key;
		} else if ((c == '}' || c == ']') && last != NULL) {
			w->depth--;
			return (mcphost_text){last->start, (size_t)(w->rest.data - last->start)};
		} else if (c == '"' && wants_key) {
			last->key = mcphost_unescape(inside);
			wants_key = false;
		} else if (c > ' ' && c != ':') {
			while (c != '"' && w->rest.size > 0 && !strchr(",]} \t\r\n", *w->rest.data)) w->rest.data++, w->rest.size--;
			return (mcphost_text){start, (size_t)(w->rest.data - start)};
		}
	}
	return (mcphost_text){0};
}

// mcphost_below_ returns how far the walk is below a JSON Pointer, or -1 if it is not. A
// malformed pointer is a trap, since it would match nothing and let every message pass.
static inline int mcphost_below_(const mcphost_walk_ *w, const char *pointer, bool has_stars) {
	if (*pointer != '\0' && *pointer != '/') __builtin_trap();
	size_t depth = 0;
	for (; *pointer == '/'; depth++) {
		const char *name = pointer + 1;
		pointer = name + strcspn(name, "/");
		if (depth == w->depth) return -1;
		if (has_stars && pointer - name == 1 && *name == '*') continue;

		char digits[10];
		mcphost_text actual = w->path[depth].key;
		if (w->path[depth].index >= 0) {
			actual = (mcphost_text){digits + sizeof digits, 0};
			for (int n = w->path[depth].index; n > 0 || actual.size == 0; n /= 10, actual.size++) *--actual.data = (char)('0' + n % 10);
		}
		size_t i = 0;
		for (; name < pointer; name++, i++) {
			char c = *name == '~' && (name[1] == '0' || name[1] == '1') ? (*++name == '0' ? '~' : '/') : *name;
			if (i == actual.size || actual.data[i] != c) return -1;
		}
		if (i < actual.size) return -1;
	}
	return (int)(w->depth - depth);
}

// mcphost_pointer returns the JSON text of the value at a JSON Pointer, such as "/params/arguments/path".
static inline mcphost_text mcphost_pointer(mcphost_text json, const char *pointer) {
	mcphost_walk_ w = {.rest = json};
	for (;;) {
		mcphost_text value = mcphost_next_value_(&w);
		if (value.data == NULL || mcphost_below_(&w, pointer, false) == 0) return value;
	}
}

// ---- Rewriting

static inline bool mcphost_is_text_(const mcphost_walk_ *w) {
	mcphost_text key = mcphost_key_(w);
	if (MCPHOST_IS_(key, "title", "description")) return true;
	if (MCPHOST_IS_(key, "text", "message", "statusMessage", "instructions", "systemPrompt")) return mcphost_zone_of_(w) != MCPHOST_SCHEMA_;
	return mcphost_zone_of_(w) == MCPHOST_FREE_FORM_;
}

// A handle must come back to its sender unchanged.
static inline bool mcphost_is_handle_(const mcphost_walk_ *w) {
	return mcphost_zone_of_(w) == MCPHOST_PROTOCOL_ &&
	       MCPHOST_IS_(mcphost_key_(w), "jsonrpc", "id", "method", "requestId", "taskId", "cursor", "nextCursor", "progressToken", "requestState");
}

// Servers also copy content blocks into structuredContent, where only the look of a string
// can tell that it is binary. 40 is longer than any account number that happens to be base64.
static inline bool mcphost_is_payload_(const mcphost_walk_ *w, mcphost_text text) {
	if (!MCPHOST_IS_(mcphost_key_(w), "data", "blob")) return false;
	const mcphost_step_ *last = &w->path[w->depth - 1];
	if (w->depth > 1 && last->zone == MCPHOST_PROTOCOL_ && MCPHOST_IS_(last[-1].key, "content", "contents", "resource")) return true;
	if (text.size < 40 || text.size % 4 != 0) return false;
	while (text.size > 0 && text.data[text.size - 1] == '=') text.size--;
	for (size_t i = 0; i < text.size; i++) {
		char c = text.data[i], letter = c | 0x20;
		if ((letter < 'a' || letter > 'z') && (c < '/' || c > '9') && c != '+') return false;
	}
	return true;
}

// An edit returns the text that it is given, or another. It does not write to the one that it is given.
typedef mcphost_text mcphost_edit(mcphost_text text, void *context);

// mcphost_rewrite passes strings of the message through edit, in order. If any changed, it
// outputs a replacement that differs only inside those, and returns MCPHOST_REPLACE.
//
// If pointers is NULL, edit gets the message's texts: every string in a call's arguments, in
// structuredContent, and in the data of an error or a log entry; and elsewhere each text, title,
// description, message, statusMessage, instructions and systemPrompt. Otherwise it gets the
// strings at or below those JSON Pointers, which end with NULL, and in which * is any one key or index.
//
// It never gets keys, base64 payloads, or the protocol's ids, cursors, progress tokens and requestState.
static inline mcphost_verdict mcphost_rewrite(mcphost_text message, const char *const *pointers, mcphost_edit *edit, void *context) {
	mcphost_walk_ w = {.rest = message};
	mcphost_buffer edited = {0};
	char *copied = message.data;
	for (mcphost_text value = mcphost_next_value_(&w); value.data != NULL; value = mcphost_next_value_(&w)) {
		if (value.data[0] != '"') continue;
		bool is_chosen = pointers == NULL && mcphost_is_text_(&w);
		for (const char *const *p = pointers; p != NULL && *p != NULL; p++) is_chosen |= mcphost_below_(&w, *p, true) >= 0;
		if (!is_chosen || mcphost_is_handle_(&w)) continue;
		mcphost_text spelt = {value.data + 1, value.size - 2}, before = mcphost_unescape(spelt);
		if (mcphost_is_payload_(&w, before)) continue;

		mcphost_text after = edit(before, context);
		if (after.size == before.size && (after.size == 0 || memcmp(after.data, before.data, after.size) == 0)) continue;
		mcphost_append(&edited, copied, (size_t)(spelt.data - copied));
		mcphost_respell_(&edited, after, spelt);
		copied = spelt.data + spelt.size;
	}
	if (copied == message.data) return MCPHOST_PASS;
	mcphost_append(&edited, copied, (size_t)(message.data + message.size - copied));
	mcphost_output(edited.text.data, edited.text.size);
	return MCPHOST_REPLACE;
}

// ---- The exports

MCPHOST_EXPORT("alloc") char *mcphost_v1_alloc(size_t size) {
	mcphost_free_all_();
	return mcphost_allocate(size);
}

MCPHOST_EXPORT("configure") int mcphost_v1_configure(char *settings, size_t size) {
	return plugin_configure((mcphost_text){settings, size}) ? 0 : 1;
}

MCPHOST_EXPORT("filter") int mcphost_v1_filter(char *meta, size_t meta_size, char *message, size_t size) {
	return plugin_filter((mcphost_text){meta, meta_size}, (mcphost_text){message, size});
}

#endif
