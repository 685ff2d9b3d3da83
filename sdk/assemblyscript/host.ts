// The imports of version 1 of the ABI.

import { Json } from "./json";

@external("mcphost_v1", "output")
declare function hostOutput(text: ArrayBuffer, size: i32): void;
@external("mcphost_v1", "log")
declare function hostLog(text: ArrayBuffer, size: i32): void;
@external("mcphost_v1", "facts")
declare function hostFacts(text: ArrayBuffer, size: i32): void;
@external("mcphost_v1", "marker")
declare function hostMarker(label: ArrayBuffer, labelSize: i32, value: ArrayBuffer, size: i32, buffer: ArrayBuffer, capacity: i32): i32;
@external("mcphost_v1", "state_get")
declare function hostStateGet(key: ArrayBuffer, size: i32, buffer: ArrayBuffer, capacity: i32): i32;
@external("mcphost_v1", "state_set")
declare function hostStateSet(key: ArrayBuffer, keySize: i32, value: ArrayBuffer, size: i32): void;
@external("mcphost_v1", "arguments")
declare function hostArguments(buffer: ArrayBuffer, capacity: i32): i32;

// An edit may have cut a surrogate pair in two.
function encode(text: string): ArrayBuffer {
  return String.UTF8.encode(text, false, String.UTF8.ErrorMode.REPLACE);
}

export function output(text: string): void {
  const bytes = encode(text);
  hostOutput(bytes, bytes.byteLength);
}

/** Writes a line to mcphost's log. Unlike the functions below, it also works outside the filter. */
export function log(line: string): void {
  const bytes = encode(line);
  hostLog(bytes, bytes.byteLength);
}

/** Gives policies a JSON object about this message, as input.facts.NAME. Use quote for the strings in it. */
export function facts(object: string): void {
  const bytes = encode(object);
  hostFacts(bytes, bytes.byteLength);
}

/**
 * Returns a marker to put where value was cut or masked. mcphost refuses a call that would save it.
 * The label has 1 to 32 lower-case letters, digits, - and _.
 */
export function marker(label: string, value: string): string {
  const labelBytes = encode(label);
  const bytes = encode(value);
  const buffer = new ArrayBuffer(128);
  const size = hostMarker(labelBytes, labelBytes.byteLength, bytes, bytes.byteLength, buffer, buffer.byteLength);
  return String.UTF8.decode(buffer.slice(0, size));
}

/** Returns a value of the plugin's state, which lasts for the session. It is empty if the key is not set. */
export function state(key: string): string {
  const bytes = encode(key);
  const buffer = new ArrayBuffer(hostStateGet(bytes, bytes.byteLength, bytes, 0));
  hostStateGet(bytes, bytes.byteLength, buffer, buffer.byteLength);
  return String.UTF8.decode(buffer);
}

/** Sets a key of the plugin's state, or removes it if the value is empty. */
export function setState(key: string, value: string): void {
  const keyBytes = encode(key);
  const bytes = encode(value);
  hostStateSet(keyBytes, keyBytes.byteLength, bytes, bytes.byteLength);
}

/** Returns the arguments of the call that a result answers. At the other points, they do not exist. */
export function callArguments(): Json {
  const buffer = new ArrayBuffer(hostArguments(new ArrayBuffer(0), 0));
  hostArguments(buffer, buffer.byteLength);
  return new Json(String.UTF8.decode(buffer));
}

// asconfig.json puts these in the place of functions that would need a JavaScript host.

function abortCall(message: string | null, file: string | null, line: u32, column: u32): void {
  log(`${message !== null ? message : "aborted"} at ${file !== null ? file : ""}:${line}:${column}`);
  unreachable();
}

function traceCall(message: string, count: i32 = 0, a: f64 = 0, b: f64 = 0, c: f64 = 0, d: f64 = 0, e: f64 = 0): void {
  log(`${message} ${[a, b, c, d, e].slice(0, count).join(", ")}`);
}

@external("wasi_snapshot_preview1", "random_get")
declare function randomGet(buffer: ArrayBuffer, size: i32): i32;

function randomSeed(): f64 {
  const buffer = new ArrayBuffer(8);
  randomGet(buffer, buffer.byteLength);
  return <f64>load<u64>(changetype<usize>(buffer));
}
