// A transform for asc, which puts the project's manifest.json in the module.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";

export default class {
  afterCompile(module) {
    module.addCustomSection("mcphost_v1_manifest", readFileSync(resolve(this.baseDir, "manifest.json")));
  }
}
