import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "tsdown";

/** Every command loads these, and as some 180 separate files they would take half the time of a sync with nothing to do. */
const BUNDLED = ["commander", "fastest-levenshtein", "fflate", "picocolors", "picomatch", "smol-toml", "yaml", "zod"];

function licenceOf(name: string): string {
  const file = readdirSync(`node_modules/${name}`).find((entry) => entry.startsWith("LICENSE"));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}`;
}

export default defineConfig({
  entry: { holdfast: "src/cli/main.ts" },
  platform: "node",
  target: "node20.19",
  // Node 20 loads CommonJS faster than ES modules, and loading is much of a command that has nothing to do.
  format: "cjs",
  outExtensions: () => ({ js: ".js" }),
  checks: { legacyCjs: false },
  outputOptions: { dynamicImportInCjs: false },
  dts: false,
  // Importing any other development dependency fails the build.
  deps: { onlyBundle: BUNDLED },
  plugins: [
    {
      name: "assets",
      generateBundle() {
        this.emitFile({ type: "asset", fileName: "package.json", source: '{ "type": "commonjs" }\n' });
        this.emitFile({ type: "asset", fileName: "LICENSES.txt", source: BUNDLED.map(licenceOf).join("\n\n") });
      },
    },
  ],
});
