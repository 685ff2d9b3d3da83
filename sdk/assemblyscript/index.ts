// The SDK for mcphost plugins written in AssemblyScript. A plugin's entry file calls register,
// and has the line: export * from "mcphost/exports". "mcphost plugin new" writes the asconfig.json that it needs.
// An error that is thrown goes to the log, and refuses that one message.

import { Json } from "./json";
import { rewrite } from "./rewrite";

export { log, facts, marker, state, setState, callArguments } from "./host";
export { Json } from "./json";
export { quote } from "./spelling";

/** One JSON-RPC message on its way. */
export class Message {
  /** "call", "result" or "message". */
  point: string = "";
  /** "client" or "server". */
  from: string = "";
  /** "request", "notification" or "response". */
  kind: string = "";
  /** A response has its request's. */
  method: string = "";
  /** The server's name. */
  server: string = "";
  /** The tool's name, for a call or a result. */
  tool: string = "";
  /** The whole message, as JSON. */
  raw: string = "";

  /** Returns the value at a JSON Pointer, such as "/params/arguments/path". */
  pointer(pointer: string): Json {
    return new Json(this.raw).pointer(pointer);
  }

  /**
   * Passes strings of the message through edit, in order. Returns a pass if none changed, and otherwise a
   * replacement that differs only inside the changed strings: numbers, keys, their order and escapes all stay.
   *
   * With no pointers, edit gets the message's texts: every string in a call's arguments, in structuredContent,
   * and in the data of an error or a log entry; and elsewhere each text, title, description, message,
   * statusMessage, instructions and systemPrompt. With JSON Pointers, in which * is any one key or index, it
   * gets the strings at or below them.
   *
   * It never gets keys, base64 payloads, or the protocol's ids, cursors, progress tokens and requestState.
   */
  rewrite(edit: (text: string) => string, pointers: string[] = []): Verdict {
    const edited = rewrite(this.raw, pointers, edit);
    return edited === null ? Verdict.pass() : Verdict.replace(edited);
  }
}

/** What is to become of a message. */
export class Verdict {
  private constructor(
    readonly status: i32,
    readonly output: string,
  ) {}

  /** Forwards it as it is. */
  static pass(): Verdict {
    return new Verdict(0, "");
  }

  /** Forwards this whole message in its place. It must have the same kind, id, method and tool name. */
  static replace(message: string): Verdict {
    return new Verdict(1, message);
  }

  /** Refuses it. The model reads the reason. */
  static deny(reason: string): Verdict {
    return new Verdict(2, reason);
  }

  /** Lets a call go on only if a person approves it. This is an error at the other points. */
  static ask(reason: string): Verdict {
    return new Verdict(3, reason);
  }
}

/** The answer to the operator's settings. */
export class Setup {
  private constructor(
    readonly status: i32,
    readonly output: string,
  ) {}

  /** Accepts them, and may choose among the points of the manifest. */
  static accept(points: string[] = []): Setup {
    return new Setup(0, points.length > 0 ? `{"on":["${points.join('","')}"]}` : "");
  }

  /** Keeps mcphost from starting. */
  static refuse(cause: string): Setup {
    return new Setup(1, cause);
  }
}

export class Plugin {
  constructor(
    readonly configure: (settings: Json) => Setup,
    readonly filter: (message: Message) => Verdict,
  ) {}
}

export let registered: Plugin | null = null;

/**
 * Makes two functions the plugin. configure gets the settings, which fit the manifest's schema, before the
 * first message. mcphost may start a new instance at any time, so keep what must last with setState.
 */
export function register(configure: (settings: Json) => Setup, filter: (message: Message) => Verdict): void {
  registered = new Plugin(configure, filter);
}
