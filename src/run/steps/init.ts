import { basename, isAbsolute, relative, sep } from "node:path";
import { UserError } from "../../base/errors.ts";
import { refuseIfHandedOver } from "../../checkout/handover.ts";
import { EngineError } from "../../engine/errors.ts";
import { localStateFile } from "../../engine/local-backend.ts";
import type { Run } from "../context.ts";
import { needsTheClone } from "../outcome.ts";
import { dropOutdatedModules } from "./moving-modules.ts";

/** Brings the engine to where it can plan, against a state that will outlast the run. */
export async function init(run: Run): Promise<void> {
  const { engine, spare, inPod } = run;
  run.log.enter("init");
  await dropOutdatedModules(run);
  await engine.init().catch((error: unknown) => {
    // The clone may have what this checkout lacks, such as the memory of a backend.
    throw spare && error instanceof EngineError && !run.signal.aborted ? needsTheClone("init fails elsewhere") : error;
  });
  const { type, config } = await engine.backend();
  if (type === "local")
    await refuseIfHandedOver(run.home, localStateFile(config, run.request.stack.settings.workspace));
  if (type === "local" && inPod) {
    throw new UserError("this stack keeps its state in a local file, which a Job cannot see and would take with it", {
      hint: "Give it a remote backend, or sync it with --runner local.",
    });
  }
  if (spare && !(await outlasts(spare, run))) throw needsTheClone("the place of its state depends on the checkout");
}

/** Whether the clone will find the state that is written from this spare checkout. */
async function outlasts(spare: string, { engine, engineEnvironment }: Run): Promise<boolean> {
  const { type, config } = await engine.backend();
  if (type !== "local") return !JSON.stringify(config).includes(basename(spare));
  const path = String(config.path ?? "");
  // Terragrunt runs the engine in its cache, which goes with the checkout.
  if (!isAbsolute(path)) return engineEnvironment.kind !== "terragrunt" && !path.includes(basename(spare));
  const parts = relative(spare, path).split(sep);
  return !parts.some((part) => part === ".terragrunt-cache" || part.includes(basename(spare)));
}
