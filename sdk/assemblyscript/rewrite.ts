// Finds the strings of a message that a plugin may change, in one pass.

import { COMMA, Tokens, isClosing, isOpening, splitPointer } from "./json";
import { Builder, QUOTE, respell, unescape } from "./spelling";

/** Returns the message with its edits, or null if there were none. */
export function rewrite(raw: string, pointers: string[], edit: (text: string) => string): string | null {
  const scopes = pointers.map<string[]>((pointer: string): string[] => splitPointer(pointer));
  const tokens = new Tokens(raw);
  const path = new Path();
  const edited = new Builder();
  let wantsKey = false;
  let copied = 0;
  while (tokens.next()) {
    if (isOpening(tokens.first)) {
      wantsKey = tokens.first == 0x7b; // {
      path.enter(!wantsKey);
    } else if (isClosing(tokens.first)) {
      wantsKey = false;
      path.steps.pop();
    } else if (tokens.first == COMMA) {
      wantsKey = path.last.index < 0;
      if (!wantsKey) path.last.index++;
    } else if (tokens.first == QUOTE && wantsKey) {
      wantsKey = false;
      path.last.key = unescape(tokens.inside());
    } else if (tokens.first == QUOTE && path.isChosen(scopes) && !path.isHandle()) {
      const spelt = tokens.inside();
      const before = unescape(spelt);
      const after = path.isPayload(before) ? before : edit(before);
      if (after == before) continue;
      edited.add(raw, copied, tokens.start + 1);
      respell(edited, after, spelt);
      copied = tokens.end - 1;
    }
  }
  if (copied == 0) return null;
  edited.add(raw, copied);
  return edited.toString();
}

/** Tells who defines the keys in a part of a message: MCP, a JSON Schema, or a tool. */
enum Zone {
  Protocol,
  Schema,
  FreeForm,
}

/** Leads into one member or element. */
class Step {
  constructor(
    public key: string, // for an element, the key of its array
    public index: i32, // -1 for a member
    readonly zone: Zone, // of the object or array
  ) {}
}

const TEXTS = ["text", "message", "statusMessage", "instructions", "systemPrompt"];
const HANDLES = ["jsonrpc", "id", "method", "requestId", "taskId", "cursor", "nextCursor", "progressToken", "requestState"];
const BLOCKS = ["content", "contents", "resource"];
const MIN_PAYLOAD = 40; // longer than any account number that happens to be valid base64

/** Leads from the top of a message to one value. */
class Path {
  steps: Step[] = [];

  get last(): Step {
    return this.steps[this.steps.length - 1];
  }

  enter(isArray: bool): void {
    this.steps.push(new Step(isArray && this.steps.length > 0 ? this.last.key : "", isArray ? 0 : -1, this.zone()));
  }

  zone(): Zone {
    if (this.steps.length == 0) return Zone.Protocol;
    const key = this.last.key;
    if (this.last.zone != Zone.Protocol) return this.last.zone;
    if (key == "structuredContent" || key == "data") return Zone.FreeForm;
    if (key == "arguments" && this.steps.length == 2 && this.steps[0].key == "params") return Zone.FreeForm;
    return key.endsWith("Schema") ? Zone.Schema : Zone.Protocol;
  }

  isChosen(scopes: string[][]): bool {
    for (let i = 0; i < scopes.length; i++) {
      if (this.isUnder(scopes[i])) return true;
    }
    return scopes.length == 0 && this.isText();
  }

  isUnder(names: string[]): bool {
    if (this.steps.length < names.length) return false;
    for (let i = 0; i < names.length; i++) {
      const step = this.steps[i];
      if (names[i] != "*" && names[i] != (step.index < 0 ? step.key : step.index.toString())) return false;
    }
    return true;
  }

  /** Reports whether a string here is for a model or a person to read. */
  isText(): bool {
    const key = this.last.key;
    if (key == "title" || key == "description") return true;
    return TEXTS.includes(key) ? this.zone() != Zone.Schema : this.zone() == Zone.FreeForm;
  }

  /** Reports whether a string here must come back to its sender unchanged. */
  isHandle(): bool {
    return this.zone() == Zone.Protocol && HANDLES.includes(this.last.key);
  }

  /**
   * Reports whether a string here is binary. Servers also copy content blocks into structuredContent,
   * where only the look of a string can tell.
   */
  isPayload(text: string): bool {
    if (this.last.key != "data" && this.last.key != "blob") return false;
    const depth = this.steps.length;
    if (depth > 1 && this.last.zone == Zone.Protocol && BLOCKS.includes(this.steps[depth - 2].key)) return true;
    return text.length >= MIN_PAYLOAD && isBase64(text);
  }
}

function isBase64(text: string): bool {
  let end = text.length;
  while (end > 0 && text.charCodeAt(end - 1) == 0x3d) end--; // =
  for (let i = 0; i < end; i++) {
    const c = text.charCodeAt(i);
    const isLetter = (c | 0x20) >= 0x61 && (c | 0x20) <= 0x7a;
    if (!isLetter && (c < 0x2f || c > 0x39) && c != 0x2b) return false; // nor /, a digit or +
  }
  return text.length % 4 == 0;
}
