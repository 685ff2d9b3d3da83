// An mcphost plugin that hides a word in the results of tools, and tells policies how often it did.
//
//   npm install
//   npm test
//   mcphost --plugin 'plugin.wasm={"word": "Bluebird"}' -- COMMAND

import { Json, Message, Setup, Verdict, facts, marker, register } from "mcphost";

export * from "mcphost/exports";

// AssemblyScript has no closures, so what an edit needs is global.
let word = "";
let count = 0;

// mcphost has checked the settings against manifest.json.
function configure(settings: Json): Setup {
  word = settings.get("word").asString("Bluebird");
  return Setup.accept();
}

function hide(text: string): string {
  const parts = text.split(word);
  if (parts.length < 2) return text;
  count += parts.length - 1;
  // Unlike a word of your own, a marker cannot be written back over the real text.
  return parts.join(marker("hidden", word));
}

// There may be several instances at once, so keep what must outlast a message with setState.
function filter(message: Message): Verdict {
  count = 0;
  const verdict = message.rewrite(hide);
  facts(`{"hidden":${count}}`);
  return verdict;
}

register(configure, filter);
