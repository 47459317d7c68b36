/** The branches that a generated unit, and the stacks that it lies in, are copied from. They are outside inputs. */
import { UserError } from "../../base/errors.ts";
import { InputSource } from "../../fleet/inputs/source.ts";
import { lineage } from "../../fleet/terragrunt/stacks/expand.ts";
import { GeneratedUnits } from "../../fleet/terragrunt/stacks/generated-units.ts";
import { remoteCommits } from "../../outside/adapters/git-ref.ts";
import { blockSourceRead } from "../../outside/reads/modules.ts";
import type { Read } from "../../outside/reads/read.ts";
import type { RunContext } from "../context.ts";

const PATIENCE_MS = 15_000;

/** Call it before the unit is generated, so that no commit which it notes is newer than the copy. */
export async function movingSources({ request, root, env, signal, readFleet }: RunContext): Promise<Read[]> {
  const { generation = [], directory } = request.stack;
  const files = generation.some(({ copies }) => copies.some(({ remote }) => remote)) && (await readFleet?.());
  if (!files) return [];
  // An address may hold a credential, so it is no part of the request.
  const { units } = GeneratedUnits.around(new InputSource(files.tree, files.env), files.fleet.settings, directory);
  const unit = units.get(directory);
  const blocks = unit ? lineage(unit.component) : [];
  const reads = blocks.flatMap(({ remote }) => (remote && blockSourceRead(remote.address)) ?? []);
  const options = { root, env, signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) };
  return Promise.all(
    reads.map(async (read) => {
      const refs = read.source.kind === "git" ? [read.source.ref] : [];
      // Where git cannot tell, the probe after the run says why.
      const [saw] = await remoteCommits(String(read.given.url), refs, options).catch((error: unknown) => {
        if (error instanceof UserError || options.signal.aborted) return [];
        throw error;
      });
      return { ...read, saw };
    }),
  );
}
