// A plugin that removes invisible characters from what a server sends. They can
// spell out instructions that a model reads and its user cannot see.
#include <stdint.h>

#include "../../../sdk/c/mcphost.h"

MCPHOST_MANIFEST("manifest.json");

static bool deny;

static bool plugin_configure(mcphost_text settings) {
	deny = mcphost_equals(mcphost_string(mcphost_pointer(settings, "/action")), "deny");
	return true;
}

// Joiners and direction marks stay: emoji and several scripts need them.
static bool is_invisible(uint32_t c) {
	return c == 0x200B || c == 0xFEFF        // zero-width spaces
	       || (c >= 0x202A && c <= 0x202E)   // direction overrides
	       || (c >= 0x2060 && c <= 0x2069)   // invisible operators, direction isolates
	       || (c >= 0xE0000 && c <= 0xE01EF); // tags, supplementary variation selectors
}

static uint32_t code_unit(const unsigned char *escape) {
	uint32_t unit = 0;
	for (int i = 2; i < 6; i++) unit = unit << 4 | (escape[i] <= '9' ? escape[i] - '0' : (escape[i] | 0x20) - 'a' + 10);
	return unit;
}

// read_character returns the size of the character at p, in UTF-8 or as a JSON
// escape. mcphost sends only valid JSON, so none is cut short.
static size_t read_character(const unsigned char *p, uint32_t *c) {
	if (p[0] != '\\') {
		size_t size = p[0] < 0x80 ? 1 : p[0] < 0xE0 ? 2 : p[0] < 0xF0 ? 3 : 4;
		*c = size == 1 ? p[0] : p[0] & (0x7F >> size);
		for (size_t i = 1; i < size; i++) *c = *c << 6 | (p[i] & 0x3F);
		return size;
	}
	*c = p[1];
	if (p[1] != 'u') return 2;
	*c = code_unit(p);
	if (*c >> 10 != 0xD800 >> 10 || p[6] != '\\' || p[7] != 'u') return 6;
	uint32_t low = code_unit(p + 6);
	if (low >> 10 != 0xDC00 >> 10) return 6;
	*c = 0x10000 + ((*c & 0x3FF) << 10 | (low & 0x3FF));
	return 12;
}

static mcphost_verdict plugin_filter(mcphost_text meta, mcphost_text message) {
	if (!mcphost_equals(mcphost_meta(meta, "from"), "server")) return MCPHOST_PASS;

	unsigned char *text = (unsigned char *)message.data;
	size_t kept = 0;
	for (size_t i = 0; i < message.size;) {
		uint32_t c;
		size_t end = i + read_character(text + i, &c);
		if (is_invisible(c)) i = end;
		while (i < end) text[kept++] = text[i++];
	}
	if (kept == message.size) return MCPHOST_PASS;
	if (deny) {
		mcphost_output_string("the server sent invisible characters");
		return MCPHOST_DENY;
	}
	mcphost_output(message.data, kept);
	return MCPHOST_REPLACE;
}
