#include "sdk/mcphost.h"

MCPHOST_MANIFEST("manifest.json");

static mcphost_text with;

static bool plugin_configure(mcphost_text settings) {
	mcphost_text given = mcphost_string(mcphost_pointer(settings, "/with"));
	if (given.data == NULL) {
		mcphost_output_string("with is missing");
		return false;
	}
	with = (mcphost_text){memcpy(malloc(given.size + 1), given.data, given.size), given.size};
	if (mcphost_equals(mcphost_pointer(settings, "/calls_only"), "true")) mcphost_output_string("{\"on\":[\"call\"]}");
	return true;
}

static mcphost_text join(const char *start, mcphost_text end) {
	mcphost_buffer out = {0};
	mcphost_append(&out, start, strlen(start));
	mcphost_append(&out, end.data, end.size);
	return out.text;
}

static mcphost_verdict answer(mcphost_verdict verdict, mcphost_text reason) {
	mcphost_output(reason.data, reason.size);
	return verdict;
}

static mcphost_text edit(mcphost_text text, void *context) {
	(void)context;
	mcphost_buffer out = {0};
	for (size_t i = 0; i < text.size;) {
		bool found = text.size - i >= 3 && memcmp(text.data + i, "yes", 3) == 0;
		mcphost_append(&out, found ? with.data : text.data + i, found ? with.size : 1);
		i += found ? 3 : 1;
	}
	return out.text;
}

#define TOOL_IS(name) mcphost_equals(mcphost_meta(meta, "tool"), name)

static mcphost_verdict plugin_filter(mcphost_text meta, mcphost_text message) {
	mcphost_text text = mcphost_string(mcphost_pointer(message, "/params/arguments/text"));
	mcphost_buffer out = {0};
	bool is_call = mcphost_equals(mcphost_meta(meta, "point"), "call");
	if (is_call && (TOOL_IS("meta") || TOOL_IS("arguments") || TOOL_IS("pointers") || TOOL_IS("everywhere"))) return MCPHOST_PASS;
	if (!is_call && (TOOL_IS("ask") || TOOL_IS("get") || TOOL_IS("swap") || TOOL_IS("trap") || TOOL_IS("marker") || TOOL_IS("facts"))) return MCPHOST_PASS;
	if (TOOL_IS("meta")) {
		const char *names[] = {"point", "from", "kind", "method", "server", "tool"};
		for (int i = 0; i < 6; i++) {
			mcphost_text word = join(i > 0 ? " " : "", mcphost_unescape(mcphost_meta(meta, names[i])));
			mcphost_append(&out, word.data, word.size);
		}
		return answer(MCPHOST_DENY, out.text);
	}
	if (TOOL_IS("arguments")) return answer(MCPHOST_DENY, mcphost_arguments());
	if (TOOL_IS("pointers")) {
		const char *pointers[] = {"/result/a~1b/1", "/result/~0", "/result/list/*/name", "/result/contents", NULL};
		return mcphost_rewrite(message, pointers, edit, NULL);
	}
	if (TOOL_IS("everywhere")) return mcphost_rewrite(message, (const char *[]){"", NULL}, edit, NULL);
	if (TOOL_IS("ask")) return answer(MCPHOST_ASK, text);
	if (TOOL_IS("get")) {
		mcphost_append(&out, text.data, text.size);
		mcphost_append(&out, "", 1);
		return answer(MCPHOST_DENY, join("found ", mcphost_pointer(message, out.text.data)));
	}
	if (TOOL_IS("swap") || TOOL_IS("trap")) {
		mcphost_text old = mcphost_state(mcphost_from("k"));
		mcphost_set_state(mcphost_from("k"), text);
		if (TOOL_IS("trap")) __builtin_trap();
		return answer(MCPHOST_DENY, join("had ", old));
	}
	if (TOOL_IS("marker")) return answer(MCPHOST_DENY, mcphost_marker("test", text));
	if (TOOL_IS("facts")) {
		mcphost_log(text.data, text.size);
		mcphost_append(&out, "{\"text\":", 8);
		mcphost_append_quoted(&out, text);
		mcphost_append(&out, "}", 1);
		mcphost_facts(out.text.data, out.text.size);
		return MCPHOST_PASS;
	}
	return mcphost_rewrite(message, NULL, edit, NULL);
}
