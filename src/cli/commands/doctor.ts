import { messageWithHint, UserError } from "../../base/errors.ts";
import { maskUrls, withoutOwnSecrets } from "../../base/secrets.ts";
import { count, shellCommand, shortRevision, some } from "../../base/words.ts";
import { type Checkout, openCheckout } from "../../checkout/in-place.ts";
import { findEngine, versionOf } from "../../engine/binary.ts";
import { WORKSPACE_ADVICE } from "../../engine/errors.ts";
import { atLeast } from "../../engine/versions/constraint.ts";
import { WHAT_IS_A_STACK } from "../../fleet/discover.ts";
import { hostedBackendOf } from "../../fleet/hosted-backends.ts";
import { chooseEngine, chooseTerragrunt } from "../../fleet/programs.ts";
import { stackEnvironment } from "../../fleet/stack-environment.ts";
import { connect } from "../../kube/connect.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { KubernetesAddress } from "../../ledger/ledger.ts";
import { refuseUnmatched } from "../../reconcile/unmatched-entries.ts";
import { openIsolation } from "../../server/pull-requests/isolation/open.ts";
import { isolationOptions, type PlanIsolationFlags } from "../../server/pull-requests/isolation/options.ts";
import type { Handler, Report } from "../command.ts";
import { color, indent, printable } from "../output/style.ts";

const CLUSTER_DEADLINE_MS = 5000;

interface Check {
  name: string;
  status: "ok" | "warning" | "error";
  detail: string;
}

export const doctorCommand: Handler<PlanIsolationFlags> = async ({ cwd, env }, _args, flags) => {
  let checkout: Checkout;
  try {
    checkout = await openCheckout(cwd, env);
  } catch (error) {
    return reportOf([failure("fleet", "error", error)]);
  }
  try {
    const { fleet, root, revision } = checkout;
    const programs = await programsOf(checkout);
    const checks = await Promise.all([
      attempt("fleet", "error", async () => {
        await refuseUnmatched(checkout);
        return `${root} at ${shortRevision(revision.id)}; the settings are valid`;
      }),
      ...(fleet.warnings ?? []).map((detail): Check => ({ name: "settings", status: "warning", detail })),
      attempt("stacks", "error", () => checkStacks(checkout)),
      ...programs,
      ...hostedBackendWarnings(checkout),
      attempt("ledger", "error", () => checkLedger(checkout)),
      // Providers find their own clusters, and a fleet need not have one.
      attempt("cluster", "warning", () => checkCluster(env)),
      ...(fleet.settings.serve.pullRequests ? [checkIsolation(checkout, flags, cwd)] : []),
    ]);
    return reportOf(checks);
  } finally {
    await checkout.ledger.close();
  }
};

function checkStacks({ fleet: { stacks } }: Checkout): string {
  if (stacks.length === 0) throw new UserError("there are none", { hint: WHAT_IS_A_STACK });
  const broken = stacks.filter(({ error }) => error !== undefined);
  if (broken.length > 0)
    throw new UserError(`cannot read ${some(broken.map(({ path }) => path))}`, { hint: broken[0]?.error });
  const widened = stacks.filter(({ widenings }) => widenings.length > 0).length;
  return `${count(stacks.length, "stack")}${widened > 0 ? `, ${widened} with a widened fingerprint (\`holdfast explain STACK\` says why)` : ""}`;
}

/** Whether a workspace takes a saved plan is a setting on its server, which the files do not show. */
function hostedBackendWarnings({ fleet, tree }: Checkout): Check[] {
  const backends = fleet.stacks.map((stack) => hostedBackendOf(tree, stack));
  return Object.entries({
    remote: WORKSPACE_ADVICE["remote-execution"],
    cloud: WORKSPACE_ADVICE["vcs-workspace"],
  }).flatMap(([type, advice]): Check[] => {
    const paths = fleet.stacks.filter((_, index) => backends[index] === type).map(({ path }) => path);
    return paths.length > 0
      ? [{ name: "backend", status: "warning", detail: `check the workspace of ${some(paths)}. ${advice}` }]
      : [];
  });
}

/** One check for each program that would run a stack, and one for each that is missing. */
async function programsOf(checkout: Checkout): Promise<Check[]> {
  const {
    fleet: { stacks, settings },
    root,
    env,
    ledger,
  } = checkout;
  const records = await ledger.stacks().catch(() => undefined);
  const engines = new Set(stacks.length > 0 ? [] : [settings.engine]);
  const others = new Map<string, Check>();
  const note = (check: Check): unknown => others.set(check.detail, check);
  for (const stack of stacks) {
    const site = { stack, settings, root, env: stackEnvironment(stack, root, env) };
    const missing =
      (name: string) =>
      (error: unknown): undefined =>
        void note(failure(name, "error", error));
    const terragrunt =
      stack.kind === "terragrunt" ? await chooseTerragrunt(site).catch(missing("terragrunt")) : undefined;
    const chosen = await chooseEngine(site, records?.get(stack.path)?.applied).catch(missing("engine"));
    if (chosen) engines.add(chosen.engine);
    if (chosen?.unmet) note({ name: "engine", status: "warning", detail: chosen.unmet });
    if (terragrunt)
      note({
        name: "terragrunt",
        status: terragrunt.unmet ? "warning" : "ok",
        detail: terragrunt.unmet ?? terragrunt.path,
      });
  }
  const checks = await Promise.all(
    [...engines].map((name) => attempt("engine", "error", () => checkEngine(name, checkout))),
  );
  return [...new Map(checks.map((check) => [check.detail, check])).values(), ...others.values()];
}

async function checkEngine(name: string | undefined, { env, root }: Checkout): Promise<string> {
  const path = findEngine(name, env, root);
  const version = await versionOf(path, env);
  if (version === undefined) throw new UserError(`${path} does not answer \`version -json\``);
  if (!atLeast(version, "1.4")) throw new UserError(`${path} is ${version}, and 1.4 or later is needed`);
  return `${path} ${version}`;
}

async function checkLedger({ ledger, env }: Checkout): Promise<string> {
  const { address } = ledger;
  if (address.kind === "kubernetes") await requireNamespace(address, env);
  const place = address.kind === "embedded" ? address.file : `namespace ${address.namespace}`;
  return `${address.kind}, in ${place}: ${count((await ledger.stacks()).size, "record")}`;
}

/** A namespace that does not exist lists as empty, and the ledger's role may not get it, so a write is tried dry. */
async function requireNamespace({ namespace, context }: KubernetesAddress, env: NodeJS.ProcessEnv): Promise<void> {
  const client = connect(env, { context });
  try {
    await client.request({
      method: "POST",
      path: `/api/v1/namespaces/${encodeURIComponent(namespace)}/configmaps`,
      query: { dryRun: "All" },
      body: { metadata: { generateName: "holdfast-doctor-" } },
      deadline: CLUSTER_DEADLINE_MS,
    });
  } catch (error) {
    // Any other fault shows when the ledger is read. Credentials that can only read are enough for `status`.
    if (!hasStatus(error, 404)) return;
    throw new UserError(`its namespace, ${namespace}, does not exist`, {
      hint: `Create it: ${shellCommand("kubectl", "create", "namespace", namespace)}`,
    });
  } finally {
    client.close();
  }
}

async function checkCluster(env: NodeJS.ProcessEnv): Promise<string> {
  const client = connect(env);
  try {
    // Unlike /version, discovery needs credentials.
    await client.request({ path: "/api", deadline: CLUSTER_DEADLINE_MS });
    return client.server;
  } finally {
    client.close();
  }
}

/** Only a daemon needs it, so at worst it is a warning. */
async function checkIsolation({ fleet, env }: Checkout, flags: PlanIsolationFlags, cwd: string): Promise<Check> {
  const name = "isolation";
  try {
    const options = isolationOptions(flags, cwd, env);
    const host = { data: undefined, id: "doctor", env: withoutOwnSecrets(env), settings: fleet.settings };
    const isolation = openIsolation(options, host);
    await isolation.check();
    return { name, status: options.kind === "none" ? "warning" : "ok", detail: isolation.description };
  } catch (error) {
    const check = failure(name, "warning", error);
    return { ...check, detail: `\`serve\` would not plan pull requests here: ${check.detail}` };
  }
}

async function attempt(name: string, severity: Check["status"], check: () => string | Promise<string>): Promise<Check> {
  try {
    return { name, status: "ok", detail: await check() };
  } catch (error) {
    return failure(name, severity, error);
  }
}

function failure(name: string, status: Check["status"], error: unknown): Check {
  return { name, status, detail: maskUrls(messageWithHint(error)) };
}

function reportOf(checks: Check[]): Report {
  const paint = { ok: color.green, warning: color.yellow, error: color.red };
  const lines = checks.map(
    ({ name, status, detail }) =>
      `${paint[status](status.padEnd(7))}  ${name.padEnd(10)}  ${indent(printable(detail), 21).trim()}`,
  );
  const ok = checks.every(({ status }) => status !== "error");
  return { json: { ok, checks }, text: lines.join("\n"), exit: ok ? 0 : 1 };
}
