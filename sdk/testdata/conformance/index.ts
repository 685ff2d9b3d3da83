import { Json, Message, Setup, Verdict, callArguments, facts, log, marker, quote, register, setState, state } from "mcphost";

export * from "mcphost/exports";

let replacement = "";

function configure(settings: Json): Setup {
  if (!settings.members().has("with")) return Setup.refuse("with is missing");
  replacement = settings.get("with").asString();
  return settings.get("calls_only").asBool() ? Setup.accept(["call"]) : Setup.accept();
}

function edit(text: string): string {
  return text.split("yes").join(replacement);
}

function filter(m: Message): Verdict {
  const text = m.pointer("/params/arguments/text").asString();
  if (m.point == "call" && ["meta", "arguments", "pointers", "everywhere"].includes(m.tool)) return Verdict.pass();
  if (m.point == "result" && ["ask", "get", "swap", "trap", "marker", "facts"].includes(m.tool)) return Verdict.pass();
  if (m.tool == "meta") return Verdict.deny([m.point, m.from, m.kind, m.method, m.server, m.tool].join(" "));
  if (m.tool == "arguments") return Verdict.deny(callArguments().raw);
  if (m.tool == "pointers") return m.rewrite(edit, ["/result/a~1b/1", "/result/~0", "/result/list/*/name", "/result/contents"]);
  if (m.tool == "everywhere") return m.rewrite(edit, [""]);
  if (m.tool == "ask") return Verdict.ask(text);
  if (m.tool == "get") return Verdict.deny("found " + m.pointer(text).raw);
  if (m.tool == "swap" || m.tool == "trap") {
    const old = state("k");
    setState("k", text);
    if (m.tool == "trap") throw new Error("as asked");
    return Verdict.deny("had " + old);
  }
  if (m.tool == "marker") return Verdict.deny(marker("test", text));
  if (m.tool == "facts") {
    log(text);
    facts(`{"text":${quote(text)}}`);
    // These would import from a JavaScript host, were it not for asconfig.json.
    trace("random", 1, Math.random());
    return Verdict.pass();
  }
  return m.rewrite(edit);
}

register(configure, filter);
