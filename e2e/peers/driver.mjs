// Drives a TypeScript MCP client for the Go tests, which hold the assertions.
// Each line of stdin is a command, {"op": NAME, "params": {...}}, and is answered
// by one line of stdout, {"result": ...} or {"thrown": MESSAGE}. An op is one of
// those below, or else a method of the SDK's Client. Closing stdin disconnects.
import { createInterface } from "node:readline";

const identity = { name: "e2e", version: "1" };
const capabilityFor = { "sampling/createMessage": "sampling", "elicitation/create": "elicitation" };

async function ts1(options) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const types = await import("@modelcontextprotocol/sdk/types.js");
  const schemas = {
    "sampling/createMessage": types.CreateMessageRequestSchema,
    "elicitation/create": types.ElicitRequestSchema,
  };
  return { client: new Client(identity, options), StdioClientTransport, handlerKey: (method) => schemas[method] };
}

async function ts2(options) {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  return { client: new Client(identity, options), StdioClientTransport, handlerKey: (method) => method };
}

const sdks = { ts1, ts2, "ts2-auto": (options) => ts2({ ...options, versionNegotiation: { mode: "auto" } }) };

let client;
let answers;
const asked = [];
const errors = [];

const ops = {
  // replies maps each method that the server may ask for to the client's answer.
  async connect({ sdk, command: [command, ...args], replies }) {
    const capabilities = Object.fromEntries(Object.keys(replies).map((method) => [capabilityFor[method], {}]));
    const loaded = await sdks[sdk]({ capabilities });
    client = loaded.client;
    client.onerror = (error) => errors.push(String(error));
    answers = replies;
    for (const method of Object.keys(replies)) {
      client.setRequestHandler(loaded.handlerKey(method), ({ params }) => {
        asked.push({ method, params });
        return answers[method];
      });
    }
    await client.connect(new loaded.StdioClientTransport({ command, args, env: process.env }));
    return {
      server: client.getServerVersion(),
      capabilities: client.getServerCapabilities(),
      instructions: client.getInstructions(),
    };
  },

  // Runs a tool as a task, in TS1, and returns every step up to its result.
  async runTask(params) {
    const steps = [];
    for await (const step of client.experimental.tasks.callToolStream(params)) {
      if (step.type === "error") throw step.error;
      steps.push(step);
    }
    return steps;
  },

  // Changes the answers that connect was given.
  answer: (replies) => void Object.assign(answers, replies),

  // What the server has asked of the client so far.
  asked: () => asked,

  // What the SDK has complained of without failing a request.
  errors: () => errors,
};

for await (const line of createInterface({ input: process.stdin })) {
  const { op, params } = JSON.parse(line);
  try {
    const result = await (ops[op] ? ops[op](params) : client[op](params));
    console.log(JSON.stringify({ result: result ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ thrown: String(error) }));
  }
}
await client?.close();
