// The escapes of JSON strings.

export const QUOTE = 0x22;
export const BACKSLASH = 0x5c;
const REPLACEMENT = 0xfffd;

/** A string that grows in linear time, which one that grows by + does not. */
export class Builder {
  private units: Uint16Array = new Uint16Array(16);
  private length: i32 = 0;

  add(text: string, start: i32 = 0, end: i32 = i32.MAX_VALUE): void {
    const count = min(end, text.length) - start;
    this.reserve(count);
    memory.copy(this.units.dataStart + 2 * this.length, changetype<usize>(text) + 2 * start, 2 * count);
    this.length += count;
  }

  addCharacter(c: i32): void {
    this.reserve(2);
    if (c > 0xffff) this.units[this.length++] = <u16>(0xd800 + ((c - 0x10000) >> 10));
    this.units[this.length++] = <u16>(c > 0xffff ? 0xdc00 + (c & 0x3ff) : c);
  }

  toString(): string {
    return String.UTF16.decodeUnsafe(this.units.dataStart, 2 * this.length);
  }

  private reserve(count: i32): void {
    if (this.length + count <= this.units.length) return;
    const grown = new Uint16Array(2 * this.length + count);
    grown.set(this.units.subarray(0, this.length));
    this.units = grown;
  }
}

/** Goes through the escapes in the inside of a JSON string. Half a surrogate pair means U+FFFD. */
class Escapes {
  start: i32 = 0;
  end: i32 = 0;
  meaning: i32 = 0;

  constructor(private readonly spelt: string) {}

  next(): bool {
    const spelt = this.spelt;
    let at = this.end;
    while (at < spelt.length && spelt.charCodeAt(at) != BACKSLASH) at++;
    if (at >= spelt.length) return false;
    this.start = at;
    const high = this.codeUnit(at);
    if (high < 0) {
      const letter = spelt.charCodeAt(at + 1);
      this.meaning = letter;
      for (let i = 0; i < 5; i++) {
        if ("bfnrt".charCodeAt(i) == letter) this.meaning = "\b\f\n\r\t".charCodeAt(i);
      }
      this.end = at + 2;
      return true;
    }
    const low = high >> 10 == 0xd800 >> 10 ? this.codeUnit(at + 6) : 0;
    const isPair = low >> 10 == 0xdc00 >> 10;
    this.meaning = isPair ? 0x10000 + (((high & 0x3ff) << 10) | (low & 0x3ff)) : orReplacement(high);
    this.end = at + (isPair ? 12 : 6);
    return true;
  }

  // Returns -1 where there is no \u.
  private codeUnit(at: i32): i32 {
    if (this.spelt.charCodeAt(at) != BACKSLASH || this.spelt.charCodeAt(at + 1) != 0x75) return -1;
    let unit = 0;
    for (let i = 2; i < 6; i++) {
      const digit = this.spelt.charCodeAt(at + i);
      unit = (unit << 4) | (digit <= 0x39 ? digit - 0x30 : (digit | 0x20) - 0x61 + 10);
    }
    return unit;
  }
}

function orReplacement(c: i32): i32 {
  return c >> 11 == 0xd800 >> 11 ? REPLACEMENT : c;
}

/** Returns the text that the inside of a JSON string stands for. */
export function unescape(spelt: string): string {
  if (!spelt.includes("\\")) return spelt;
  const text = new Builder();
  const escapes = new Escapes(spelt);
  let copied = 0;
  while (escapes.next()) {
    text.add(spelt, copied, escapes.start);
    text.addCharacter(escapes.meaning);
    copied = escapes.end;
  }
  text.add(spelt, copied);
  return text.toString();
}

/**
 * Adds text as the inside of a JSON string, with the escapes that original has. That keeps the bytes of
 * the parts which an edit has left alone.
 */
export function respell(out: Builder, text: string, original: string): void {
  const chosen = new Map<i32, string>();
  const isEscaped = new StaticArray<bool>(128); // spares most look-ups
  const escapes = new Escapes(original);
  while (escapes.next()) {
    if (!chosen.has(escapes.meaning)) chosen.set(escapes.meaning, original.slice(escapes.start, escapes.end));
    if (escapes.meaning < 128) isEscaped[escapes.meaning] = true;
  }
  for (let i = 0; i < text.length; i++) {
    const c = orReplacement(text.codePointAt(i));
    if (c > 0xffff) i++;
    if (c < 128 ? isEscaped[c] : chosen.has(c)) out.add(chosen.get(c));
    else if (c >= 0x20 && c != QUOTE && c != BACKSLASH) out.addCharacter(c);
    else out.add(plainEscape(c));
  }
}

function plainEscape(c: i32): string {
  const short = '"\\\n\r\t'.indexOf(String.fromCharCode(c));
  return short >= 0 ? "\\" + '"\\nrt'.charAt(short) : "\\u" + c.toString(16).padStart(4, "0");
}

/** Returns text as a JSON string, with its quotes. */
export function quote(text: string): string {
  const out = new Builder();
  respell(out, text, "");
  return `"${out.toString()}"`;
}
