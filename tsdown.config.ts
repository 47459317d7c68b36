import { defineConfig } from "tsdown";

export default defineConfig({
  entry: { holdfast: "src/cli/main.ts" },
  platform: "node",
  target: "node20.19",
  fixedExtension: false,
  dts: false,
});
