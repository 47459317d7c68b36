import { script } from "../../lab/script.ts";
import { installChromium } from "./chromium.ts";
import { installTools } from "./tools.ts";

await script(async () => {
  await installTools();
  await installChromium();
});
