// Plays the browser: follows redirects, and fills in the provider's two forms. It returns where the provider sends it.
export async function browse(address, account) {
  const provider = address.origin;
  const cookies = new Map();
  let body;
  for (let step = 0; step < 10 && address.origin === provider; step++) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(address, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const prompt = /name="prompt" value="(\w+)"/.exec(await response.text());
    body = response.ok && prompt ? new URLSearchParams({ prompt: prompt[1], login: account, password: "any" }) : undefined;
    address = new URL(response.headers.get("location") ?? address, address);
  }
  return address;
}

// Usage as $BROWSER: browse.mjs ACCOUNT URL
if (process.argv[1] === import.meta.filename) await fetch(await browse(new URL(process.argv[3]), process.argv[2]));
