import { noteActivity, showActivity } from "./activity.js";
import { get } from "./api.js";
import { approvalCard, ending, grantCard } from "./approvals.js";
import { changeCard } from "./changes.js";
import { setText } from "./dom.js";
import { Pane } from "./pane.js";
import { showServers } from "./servers.js";
import { setServerTime } from "./time.js";

const retryTime = 1000;

const approvals = new Pane("approvals", approvalCard, ending);
const grants = new Pane("grants", grantCard, () => "Used, ended or revoked elsewhere.");
const changes = new Pane("changes", changeCard, () => "Accepted elsewhere, reverted or changed again.");

// The view is not in the address, whose fragment is the token's.
function showView(name) {
  sessionStorage.setItem("view", name);
  for (const tab of document.querySelectorAll("nav button")) {
    tab.ariaCurrent = tab.value === name ? "page" : null;
    document.getElementById(tab.value).hidden = tab.value !== name;
  }
  if (name === "activity") showActivity();
  if (name === "servers") showServers();
}
for (const tab of document.querySelectorAll("nav button")) tab.addEventListener("click", () => showView(tab.value));

// Without a connection, all that the page knew may be false, so it shows none of it.
function showConnection(problem) {
  const status = document.getElementById("status");
  setText(status, problem ? "Not connected" : "Live");
  status.className = problem ? "failed" : "live";
  setText(document.querySelector("#offline p"), problem);
  document.getElementById("offline").hidden = !problem;
  const main = document.querySelector("main");
  const connects = main.hidden && !problem;
  main.hidden = document.querySelector("nav").hidden = Boolean(problem);
  if (problem) document.title = "mcphost (not connected)";
  if (connects) showView(sessionStorage.getItem("view") ?? "waiting");
}

// show returns whether all of the state is now on the page.
async function show(state) {
  const waiting = state.approvals ?? [];
  setServerTime(state.now);
  if (state.gateway) { // the log and the status are on its machine
    setText(document.querySelector("h1"), `mcphost at ${state.gateway}`);
    for (const part of document.querySelectorAll("nav [value=activity], #runs")) part.hidden = true;
  }
  const updates = state.unknown ? [] : [approvals.update(waiting), grants.update(state.grants ?? [])];
  const complete = (await Promise.all([...updates, changes.update(state.changes)])).every(Boolean);
  for (const section of document.querySelectorAll("#waiting section, nav [data-of=approvals]")) section.hidden = state.unknown;
  document.querySelector("#approvals .empty").hidden = waiting.length > 0;
  document.title = waiting.length > 0 ? `(${waiting.length}) mcphost` : "mcphost";
  setText(document.getElementById("notices"), state.notices.join("\n"));
  noteActivity(state.logged);
  return complete;
}

// The server holds each request until its state is other than that version.
for (let version = ""; ; ) {
  try {
    const state = await get(`state?after=${version}`);
    version = (await show(state)) ? state.version : "";
    showConnection("");
  } catch (error) {
    showConnection(error.message);
    version = "";
  }
  if (!version) await new Promise((resolve) => setTimeout(resolve, retryTime));
}
