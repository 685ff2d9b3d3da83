// An identity provider on loopback, whose access tokens are JWTs with the account's groups.
// It prints its issuer, and exits when stdin closes. Any password signs in.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const groups = { alice: ["staff"], bob: ["guests"] };

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  scopes: ["openid", "offline_access", "mcp", "mcphost.approve"],
  clients: [{ client_id: "robot", client_secret: "robot", grant_types: ["client_credentials"], response_types: [] }],
  features: {
    registration: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp mcphost.approve", accessTokenFormat: "jwt" }),
    },
  },
  ttl: { ClientCredentials: (ctx) => Number(ctx.query.ttl ?? 600) },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] }),
});
server.on("request", provider.callback());
console.log(issuer);
process.stdin.on("close", () => process.exit()).resume();
