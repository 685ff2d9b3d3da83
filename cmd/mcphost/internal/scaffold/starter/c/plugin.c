// An mcphost plugin that hides a word in the results of tools, and tells policies how often it did.
//
//   make test
//   mcphost --plugin 'plugin.wasm={"word": "Bluebird"}' -- COMMAND
#define _GNU_SOURCE // for memmem
#include <stdio.h>

#include "sdk/mcphost.h"

MCPHOST_MANIFEST("manifest.json");

static mcphost_text word;

// mcphost has checked the settings against manifest.json.
static bool plugin_configure(mcphost_text settings) {
	mcphost_text given = mcphost_string(mcphost_pointer(settings, "/word"));
	if (given.data == NULL) given = mcphost_from("Bluebird");
	// The settings last only for this call.
	word = (mcphost_text){malloc(given.size), given.size};
	if (word.data == NULL) return false;
	memcpy(word.data, given.data, given.size);
	return true;
}

static mcphost_text hide(mcphost_text text, void *count) {
	mcphost_buffer out = {0};
	for (char *found; (found = memmem(text.data, text.size, word.data, word.size)) != NULL; ++*(int *)count) {
		size_t before = (size_t)(found - text.data);
		// Unlike a word of your own, a marker cannot be written back over the real text.
		mcphost_text marker = mcphost_marker("hidden", word);
		mcphost_append(&out, text.data, before);
		mcphost_append(&out, marker.data, marker.size);
		text = (mcphost_text){found + word.size, text.size - before - word.size};
	}
	mcphost_append(&out, text.data, text.size);
	return out.text;
}

// There may be several instances at once, so keep what must outlast a message with mcphost_set_state.
static mcphost_verdict plugin_filter(mcphost_text meta, mcphost_text message) {
	(void)meta;
	int count = 0;
	mcphost_verdict verdict = mcphost_rewrite(message, NULL, hide, &count);
	char facts[32];
	mcphost_facts(facts, (size_t)snprintf(facts, sizeof facts, "{\"hidden\":%d}", count));
	return verdict;
}
