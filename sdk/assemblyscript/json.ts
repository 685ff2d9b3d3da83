// Reads JSON in place. It must be valid, as all that mcphost gives is.

import { BACKSLASH, QUOTE, unescape } from "./spelling";

export const COMMA = 0x2c;
const COLON = 0x3a;

export function isOpening(c: i32): bool {
  return c == 0x7b || c == 0x5b; // { or [
}

export function isClosing(c: i32): bool {
  return c == 0x7d || c == 0x5d; // } or ]
}

/** Goes through the strings, words and punctuation marks of a text. */
export class Tokens {
  start: i32 = 0;
  end: i32 = 0;
  /** The token's first character. */
  first: i32 = 0;

  constructor(private readonly text: string) {}

  next(): bool {
    const text = this.text;
    let at = this.end;
    while (at < text.length && text.charCodeAt(at) <= 0x20) at++;
    if (at >= text.length) return false;
    this.start = at;
    const first = text.charCodeAt(at++);
    if (first == QUOTE) {
      while (at < text.length && text.charCodeAt(at) != QUOTE) at += text.charCodeAt(at) == BACKSLASH ? 2 : 1;
      at++;
    } else if (!isOpening(first) && !isClosing(first) && first != COMMA && first != COLON) {
      while (text.charCodeAt(at) > 0x20 && text.charCodeAt(at) != COMMA && !isClosing(text.charCodeAt(at))) at++;
    }
    this.first = first;
    this.end = at;
    return true;
  }

  /** Returns what is between the quotes of a string. */
  inside(): string {
    return this.text.slice(this.start + 1, this.end - 1);
  }
}

/**
 * A JSON value, with its numbers, key order and escapes as they were sent. A look-up that finds nothing
 * returns a value that does not exist, so look-ups can be chained.
 */
export class Json {
  /** The value's own text. */
  readonly raw: string;

  constructor(raw: string = "") {
    this.raw = raw.trim();
  }

  get exists(): bool {
    return this.raw.length > 0;
  }

  asString(otherwise: string = ""): string {
    return this.raw.startsWith('"') ? unescape(this.raw.slice(1, -1)) : otherwise;
  }

  /** Returns the nearest f64. For all the digits of a large integer, parse raw. */
  asNumber(otherwise: f64 = 0): f64 {
    const number = parseFloat(this.raw);
    return isNaN(number) ? otherwise : number;
  }

  asBool(otherwise: bool = false): bool {
    return this.raw == "true" || (otherwise && this.raw != "false");
  }

  /** Returns a member of an object. */
  get(key: string): Json {
    const parts = this.parts("{");
    for (let i = 0; i + 1 < parts.length; i += 2) {
      if (parts[i].asString() == key) return parts[i + 1];
    }
    return new Json();
  }

  /** Returns the value at a JSON Pointer. */
  pointer(pointer: string): Json {
    const names = splitPointer(pointer);
    let value: Json = this;
    for (let i = 0; i < names.length; i++) {
      const elements = value.elements();
      const index = I32.parseInt(names[i], 10);
      value = index >= 0 && index < elements.length && index.toString() == names[i] ? elements[index] : value.get(names[i]);
    }
    return value;
  }

  /** Returns the members of an object in order, and none for any other value. */
  members(): Map<string, Json> {
    const parts = this.parts("{");
    const members = new Map<string, Json>();
    for (let i = 0; i + 1 < parts.length; i += 2) members.set(parts[i].asString(), parts[i + 1]);
    return members;
  }

  /** Returns the elements of an array, and none for any other value. */
  elements(): Json[] {
    return this.parts("[");
  }

  // Returns the keys and values directly within this value, if it starts with opening.
  private parts(opening: string): Json[] {
    const parts: Json[] = [];
    if (!this.raw.startsWith(opening)) return parts;
    const tokens = new Tokens(this.raw);
    let depth = 0;
    let start = 0;
    tokens.next();
    while (tokens.next()) {
      if (tokens.first == COMMA || tokens.first == COLON) continue;
      if (depth == 0) start = tokens.start;
      depth += i32(isOpening(tokens.first)) - i32(isClosing(tokens.first));
      if (depth == 0) parts.push(new Json(this.raw.slice(start, tokens.end)));
    }
    return parts;
  }
}

/** Throws for a malformed pointer, which would otherwise match nothing and let every message pass. */
export function splitPointer(pointer: string): string[] {
  if (pointer == "") return [];
  if (!pointer.startsWith("/")) throw new Error(`the JSON Pointer "${pointer}" does not start with /`);
  const names = pointer.split("/").slice(1);
  return names.map<string>((name: string): string => name.replaceAll("~1", "/").replaceAll("~0", "~"));
}
