import { get } from "./api.js";
import { Card, head } from "./card.js";
import { element, facts } from "./dom.js";
import { reviewParts } from "./review.js";
import { secondsUntil, timeUntil } from "./time.js";

// By this time the log says whether a call has gone back to its client as a prompt.
const logTime = 250;

const readEnding = (request) => get(`endings/${request.id}?${new URLSearchParams({ since: request.time })}`).catch(() => ({}));
const isHeld = (request) => request.phase === "held" && secondsUntil(request.heldUntil) > 0;

function effect(request) {
  if (request.kind === "launch") {
    return isHeld(request) ? "Approving starts the server." : "Approving starts nothing now. The server may start the next time it is asked to.";
  }
  if (request.kind === "connection") {
    return isHeld(request) ? "Approving lets the server connect." : "Approving connects nothing now. The server may connect the next time it tries.";
  }
  if (isHeld(request)) return "Approving lets it run.";
  if (request.phase === "prompted") return "Approving here runs nothing until the client repeats the call, as it does when its prompt is answered.";
  if (request.phase === "covered") return "A session approval already lets this client repeat it, whatever you answer here.";
  return `Approving runs nothing now. It lets ${request.phase === "orphaned" ? "any client make" : "the agent repeat"} this very call within 10 minutes.`;
}

// A gateway's request has a caller, and a folder only if it is a launch.
const origin = ({ caller, folder }) => [["Caller", caller], ["Folder", folder]].filter(([, value]) => value);

const lasts = ({ caller }) => (caller ? "until the gateway's memory ends" : "until its client disconnects");

function standing(request) {
  let state = `The ${request.kind} was refused and no longer waits.`;
  if (request.phase === "orphaned") state = "The mcphost that asked has exited.";
  if (request.phase === "prompted") state = "The client was told to prompt you.";
  if (isHeld(request)) state = `The ${request.kind} waits ${timeUntil(request.heldUntil)} more.`;
  return `${state} ${request.barred ? `Only Reject works here: ${request.barred}.` : effect(request)}`;
}

function approved(how, request) {
  if (isHeld(request)) return `Approved${how}.`;
  let next = request.kind === "launch" ? "start the server again" : "ask the agent to repeat the call";
  if (request.phase === "prompted") next = "the client must repeat the call";
  return `Approved${how}. Nothing has run: ${next}.`;
}

export async function approvalCard(request) {
  const path = `approvals/${request.id}`;
  const isConnection = request.kind === "connection";
  let details = await get(path);
  const box = element("div", "box", reviewParts(details.text));
  const cutNotice = () => details.text.match(/\n(CUT: .*)$/)?.[1] ?? "";
  const cut = element("p", "note", cutNotice());

  // A repeat of the call, which puts off its expiry, may be prompted, and stores damaged details again.
  let expiry;
  let prompted = false;
  async function review(current) {
    if (details.damaged) {
      details = await get(path).catch(() => details);
      box.replaceChildren(reviewParts(details.text));
      cut.textContent = cutNotice();
    }
    prompted = (await readEnding(current)).verdict === "asked";
  }
  const known = (current) => (prompted && current.phase !== "orphaned" ? { ...current, phase: "prompted" } : current);
  function describe(current) {
    if (current.expires !== expiry) setTimeout(review, logTime, current);
    expiry = current.expires;
    return details.damaged ? "It cannot be approved until it is repeated." : standing(known(current));
  }
  const done = (how) => (current) => approved(how, known(current));

  const barred = (current) => details.damaged || current.barred;
  const once = { style: "primary", path: `${path}/once`, barred };
  const approvals = request.kind !== "launch"
    ? [
        isConnection ? { ...once, label: "Approve for 10 minutes", done: done(" for 10 minutes") } : { ...once, label: "Approve once", done: done(" once") },
        {
          label: "Approve for session", path: `${path}/session`, done: done(" for the session"),
          hint: `${isConnection ? "This host and port" : "This tool, for these reasons, with any arguments"}, ${lasts(request)}`,
          barred: (current) => barred(current) || current.phase === "orphaned",
        },
      ]
    : [{ ...once, label: "Approve", done: done(""), hint: "Until the command, folder, environment's names or executable changes" }];
  return new Card(request, {
    title: `${request.kind} ${isConnection ? "to" : "of"} ${request.tool || request.server.name}`,
    body: [
      head(request.kind, request.tool, request),
      element("ul", "reasons", ...request.reasons.map((reason) => element("li", "", reason))),
      element("h4", "", { call: "Arguments", connection: "The connection" }[request.kind] ?? "What will run"),
      box,
      cut,
      facts([["Command", request.server.command], ...origin(request), ["Id", request.id]]),
    ],
    actions: [...approvals, { label: "Reject", style: "danger", path: `${path}/reject`, done: () => "Rejected." }],
    describe,
  });
}

const places = { client: "in the client's prompt", page: "on another page", terminal: "in a terminal", script: "by a script" };

// ending says why a request has left the list without an answer from this page.
export async function ending(request) {
  const { verdict, by } = await readEnding(request);
  const place = places[by] ?? "elsewhere";
  switch (verdict) {
    case "covered": return "Let through by the session approval of another call.";
    case "once": return `Approved ${place}.`;
    case "session": return `Approved for the session ${place}.`;
    case "reject": case "rejected": return `Rejected ${place}.`;
    case "withdrawn": return "Withdrawn without running.";
    default: return secondsUntil(request.expires) <= 1 ? "Expired without an answer." : "No longer waiting. The audit log does not say why.";
  }
}

function extent(grant) {
  if (grant.kind === "launch") return "It may start until its command, folder, environment's names or executable changes.";
  const forSession = grant.decision === "session" && grant.phase !== "orphaned";
  if (grant.kind === "connection") return `The server may connect there ${forSession ? lasts(grant) : "for 10 minutes from its next try"}.`;
  if (!forSession) return `This very call may run once, within ${timeUntil(grant.expires)}.`;
  const condition = grant.expires ? `, if that client calls it within ${timeUntil(grant.expires)}` : "";
  return `It may run with any arguments ${lasts(grant)}${condition}.`;
}

export async function grantCard(grant) {
  return new Card(grant, {
    title: `grant for ${grant.tool || grant.server.name}`,
    body: [
      head(grant.kind === "launch" ? "launch" : grant.decision, grant.tool, grant),
      facts([["Asked", grant.reasons.join("; ")], ["By", grant.by], ...origin(grant), ["Id", grant.id]]),
    ],
    actions: [{ label: "Revoke", style: "danger", path: `approvals/${grant.id}/reject`, done: () => "Revoked." }],
    describe: extent,
  });
}
