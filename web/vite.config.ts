import { readFileSync } from "node:fs";
import { defineConfig } from "vite";

// Vite leaves a worker's packages out of licenses.md. dagre and its graphlib have the same notice.
const dagre = readFileSync(new URL("../node_modules/@dagrejs/dagre/LICENSE", import.meta.url), "utf8");

export default defineConfig({
  build: { outDir: "../dist/web", emptyOutDir: true, license: { fileName: "licenses.md" } },
  worker: { rolldownOptions: { output: { postBanner: `/*! @dagrejs/dagre and @dagrejs/graphlib\n\n${dagre}*/` } } },
});
