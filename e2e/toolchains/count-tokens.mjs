// Prints how many tokens of o200k_base each string has, in the JSON array on stdin.
import { json } from "node:stream/consumers";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

console.log(JSON.stringify((await json(process.stdin)).map((text) => countTokens(text))));
