import { get } from "./api.js";
import { counted, element, facts, setText } from "./dom.js";
import { clock } from "./time.js";

const pollTime = 2000;
const section = document.getElementById("runs");
const tones = { running: "good", failed: "bad", restarting: "warn" };
let shown = "";

function runCard(run) {
  const tools = run.tools && counted(run.tools.listed, "tool") + (run.tools.hidden > 0 ? `, ${run.tools.hidden} hidden` : "");
  return element("article", "card",
    element("div", "head", element("h3", "", element("bdi", "", run.server.name)),
      run.changes > 0 && element("span", "tag warn", counted(run.changes, "change")), element("span", `tag ${tones[run.state] ?? ""}`, run.state)),
    run.failure && element("p", "note", clock(run.failure.time), " ", element("bdi", "", run.failure.message), run.failure.hint && element("div", "", `Next: ${run.failure.hint}.`)),
    facts([["Command", run.server.command], ["Offers", tools], ["Sandbox", run.sandbox], ["Restarts", run.restarts > 0 && String(run.restarts)], ["Since", clock(run.since)], ["Defined in", run.origin]]));
}

export async function showServers() {
  if (!section.checkVisibility()) return;
  const { runs, problem } = await get("servers").catch((error) => ({ runs: [], problem: error.message }));
  const text = JSON.stringify([runs, problem]);
  if (text === shown) return;
  shown = text;
  section.querySelector(".list").replaceChildren(...(problem ? [element("p", "note", problem)] : []), ...runs.map(runCard));
  setText(section.querySelector(".empty"), "No server has run in the last 30 days.");
}
setInterval(showServers, pollTime);
