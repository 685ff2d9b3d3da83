// Usage: signin.mjs ts1|ts2 URL ACCOUNT
// Connects knowing only the URL, signs in as a person would, calls the tool "pid", and prints what came of it.
import { browse } from "./browse.mjs";

const [sdk, url, account] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  sdk === "ts2"
    ? await import("@modelcontextprotocol/client")
    : { ...(await import("@modelcontextprotocol/sdk/client/index.js")), ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")) };

const callback = "http://127.0.0.1:1/callback";

const kept = {};
const authProvider = {
  redirectUrl: callback,
  clientMetadata: { redirect_uris: [callback], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  redirectToAuthorization: async (address) => void (kept.answer = (await browse(address, account)).searchParams),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "e2e", version: "1" }, { versionNegotiation: { mode: "auto" } });

const refused = newTransport();
await newClient().connect(refused).catch((error) => {
  if (!kept.answer?.has("code")) throw new Error(`the sign-in ended with ${kept.answer}`, { cause: error });
});
await refused.finishAuth(sdk === "ts2" ? kept.answer : kept.answer.get("code"));

const client = newClient();
const transport = newTransport();
await client.connect(transport);
const result = await client.callTool({ name: "pid", arguments: {} });
console.log(JSON.stringify({ text: result.content[0].text, token: kept.tokens.access_token, session: transport.sessionId }));
await client.close();
