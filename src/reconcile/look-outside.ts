/** Probes what the fleet's stacks have read from beyond git, and notes in their records what has changed. */
import { canonicalJson } from "../base/digest.ts";
import { UserError } from "../base/errors.ts";
import { Secrets } from "../base/secrets.ts";
import { runShell } from "../base/shell.ts";
import type { Checkout } from "../checkout/in-place.ts";
import type { Stack } from "../fleet/stack.ts";
import { stackEnvironment } from "../fleet/stack-environment.ts";
import type { Ledger, Records } from "../ledger/ledger.ts";
import type { StackRecord } from "../ledger/records.ts";
import { canProbe, type Environment, type Probe, Prober, type Sighting } from "../outside/prober.ts";
import { keyOf } from "../outside/sightings.ts";
import { probed } from "../run/transitions.ts";

/** One input of one stack, as `run` has read it. */
export type StackProbe = Probe & { stack: string; run: string };

/** Keeps its sign-ins, and the output of `envFrom` commands, until it is closed. */
export class OutsideView {
  readonly prober: Prober;
  readonly #checkout: Checkout;
  readonly #signal: AbortSignal | undefined;
  /** A credential plugin may quote one in its error. */
  readonly #secrets: Secrets;
  readonly #environments = new Map<string, Environment>();
  readonly #outputs = new Map<string, Promise<string>>();

  constructor(checkout: Checkout, signal: AbortSignal | undefined) {
    this.#checkout = checkout;
    this.#signal = signal;
    this.#secrets = Secrets.fromEnv(checkout.env);
    this.prober = new Prober(checkout.root, signal);
  }

  probesFor(stacks: Stack[], records: Records): StackProbe[] {
    return stacks.flatMap((stack) => {
      const { applied, attempted, journal, lastAttempt } = records.get(stack.path) ?? {};
      if (!applied?.outside) return [];
      // A run that has not converged may have written the state itself, and the stack will be planned anyway.
      const isOwnWrite = (attempted ?? journal ?? lastAttempt) !== undefined;
      const inputs = applied.outside.inputs.filter(({ source, own }) => canProbe(source) && !(own && isOwnWrite));
      const environment = this.#environmentOf(stack);
      return inputs.map(({ source, access }) => ({ source, access, environment, stack: stack.path, run: applied.run }));
    });
  }

  /** Gives the stacks whose records it has changed, and whether every probe got an answer. */
  async look(
    probes: StackProbe[],
    records: Records,
    ledger: Ledger,
  ): Promise<{ changed: string[]; answered: boolean }> {
    const all = (await this.prober.probe(probes)).map((one) =>
      "failure" in one ? { failure: this.#secrets.mask(one.failure) } : one,
    );
    if (this.#signal?.aborted) return { changed: [], answered: false };
    const byStack = new Map<string, Map<string, Sighting>>();
    for (const [at, probe] of probes.entries())
      byStack.set(probe.stack, (byStack.get(probe.stack) ?? new Map()).set(keyOf(probe), all[at]));

    const changed: string[] = [];
    const at = new Date().toISOString();
    for (const [path, sightings] of byStack) {
      const before = records.get(path) as StackRecord;
      const change = (record: StackRecord): StackRecord => probed(record, before, sightings, at);
      if (change(before) === before) continue;
      await ledger.updateStack(path, change);
      changed.push(path);
    }
    return { changed, answered: all.every((sighting) => "version" in sighting) };
  }

  close(): Promise<void> {
    return this.prober.close();
  }

  /** Stacks with the same settings share one, unless a command asks which stack it runs for. */
  #environmentOf(stack: Stack): Environment {
    const { env, envFrom } = stack.settings;
    const isOwn = Object.values(envFrom).some((command) => /HOLDFAST_(STACK|DEPLOYMENT)/.test(command));
    const key = canonicalJson([env, envFrom, isOwn && stack.path]);
    const environment = this.#environments.get(key) ?? ((needs) => this.#withCommands(stack, key, needs));
    this.#environments.set(key, environment);
    return environment;
  }

  /** Runs the `envFrom` commands of the variables that are needed, and those of the variables that these name. */
  async #withCommands(stack: Stack, key: string, needs: (name: string) => boolean): Promise<NodeJS.ProcessEnv> {
    const { root, fleet, revision } = this.#checkout;
    const commands: [string, string][] = [];
    for (const [name, command] of Object.entries(stack.settings.envFrom).toReversed())
      if (needs(name) || commands.some(([, later]) => later.includes(name))) commands.unshift([name, command]);
    const env: NodeJS.ProcessEnv = {
      ...stackEnvironment(stack, root, this.#checkout.env),
      HOLDFAST_REVISION: revision.id,
      HOLDFAST_INTENT: "probe",
    };
    for (const [name, command] of commands) {
      const run = async (): Promise<string> => {
        const options = { cwd: root, env, timeout: fleet.settings.timeouts.hook, signal: this.#signal };
        const { failure, stdout } = await runShell(command, options);
        this.#secrets.add(stdout);
        if (failure !== undefined) throw new UserError(`the envFrom command for ${name} ${failure}`);
        return stdout.replace(/[\r\n]+$/, "");
      };
      const output = this.#outputs.get(key + name) ?? run();
      this.#outputs.set(key + name, output);
      env[name] = await output;
    }
    return env;
  }
}

/** One look, for a command. Gives the stacks whose records it has changed. */
export async function lookOutside(
  checkout: Checkout,
  stacks: Stack[],
  signal: AbortSignal | undefined,
  known?: Records,
): Promise<string[]> {
  const view = new OutsideView(checkout, signal);
  const records = known ?? (await checkout.ledger.stacks());
  return (await view.look(view.probesFor(stacks, records), records, checkout.ledger).finally(() => view.close()))
    .changed;
}

/** The stacks that a change outside git makes pending, among those that are `named`. */
export function following({ fleet }: Checkout, named?: string[]): Stack[] {
  const chosen = named && new Set(named);
  return fleet.stacks.filter(
    ({ path, settings, error }) => settings.follow !== false && error === undefined && (chosen?.has(path) ?? true),
  );
}
