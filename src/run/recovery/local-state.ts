/**
 * An engine empties a local state file and then writes it anew, so a kill or a full disk can leave it empty or cut off.
 * Its own `.backup` may be an apply older. So Holdfast keeps a copy for as long as such a command runs.
 */
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { digest } from "../../base/digest.ts";
import { ifMissing } from "../../base/errors.ts";
import { parseJson } from "../../base/json.ts";
import { recordedBackend } from "../../engine/formats/state-files.ts";
import { localStateFile } from "../../engine/local-backend.ts";
import type { Run } from "../context.ts";

const copySchema = z.object({ file: z.string(), text: z.string() });

export async function withCopyOfLocalState<T>(run: Run, command: () => Promise<T>): Promise<T> {
  const { working, data } = run.engineEnvironment.places();
  const { type, config, workspace } = await recordedBackend(data);
  if (type !== "local") return command();
  const file = resolve(working, localStateFile(config, run.engineEnvironment.env.TF_WORKSPACE || workspace));
  const text = (await readFile(file, "utf8").catch(ifMissing)) ?? "";
  await mkdir(dirname(copyOf(run)), { recursive: true, mode: 0o700 });
  await writeFile(copyOf(run), JSON.stringify({ file, text }), { mode: 0o600, flush: true });
  return command().finally(() => restoreLocalState(run));
}

/** Puts the copy back if the state is no whole document, and drops it. What the command did is then a dead run's work. */
export async function restoreLocalState(run: Run): Promise<void> {
  const stored = await readFile(copyOf(run), "utf8").catch(ifMissing);
  if (stored === undefined) return;
  const copy = copySchema.safeParse(parseJson(stored)).data;
  const found = copy && (await readFile(copy.file, "utf8").catch(ifMissing));
  if (copy && found !== undefined && found !== copy.text && parseJson(found) === undefined) {
    run.log.write("the engine ended while it wrote the state file, so the state from before that command is put back");
    await writeFile(copy.file, copy.text, { flush: true });
  }
  await rm(copyOf(run));
}

function copyOf({ home, request }: Run): string {
  return join(home, "state-copies", `${digest(request.stack.path).slice(0, 20)}.json`);
}
