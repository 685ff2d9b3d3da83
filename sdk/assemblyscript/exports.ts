// The exports of version 1 of the ABI.

import { output } from "./host";
import { Json, Message, registered } from "./index";

// Keeps the buffer from the collector while the host fills it.
let input = new ArrayBuffer(0);

export function mcphost_v1_alloc(size: i32): usize {
  input = new ArrayBuffer(size);
  return changetype<usize>(input);
}

export function mcphost_v1_configure(settings: usize, size: usize): i32 {
  const plugin = registered;
  if (plugin === null) {
    output("no filter is registered: call register at the top level of the entry file");
    return 1;
  }
  const setup = plugin.configure(new Json(String.UTF8.decodeUnsafe(settings, size)));
  output(setup.output);
  return setup.status;
}

export function mcphost_v1_filter(metaAddress: usize, metaSize: usize, address: usize, size: usize): i32 {
  const meta = new Json(String.UTF8.decodeUnsafe(metaAddress, metaSize));
  const message = new Message();
  message.point = meta.get("point").asString();
  message.from = meta.get("from").asString();
  message.kind = meta.get("kind").asString();
  message.method = meta.get("method").asString();
  message.server = meta.get("server").asString();
  message.tool = meta.get("tool").asString();
  message.raw = String.UTF8.decodeUnsafe(address, size);
  input = new ArrayBuffer(0);
  const verdict = registered!.filter(message);
  output(verdict.output);
  return verdict.status;
}
