import { z } from "zod";
import { isConstraint } from "../../engine/versions/constraint.ts";
import { forgeSettings } from "../../forge/settings.ts";
import { notifySettings } from "../../notify/settings.ts";
import { DEPLOYMENT_NAME, NAME, NAME_RULE } from "../stack-id.ts";
import { collapseSettings } from "./collapse.ts";
import { driftSettings } from "./drift.ts";
import { duration } from "./duration.ts";
import { jobSettings } from "./jobs.ts";
import { rolloutSettings } from "./rollout.ts";
import { rulesSettings } from "./rules.ts";
import { serveSettings } from "./serve.ts";
import { strings } from "./strings.ts";

const engine = z.string().min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);

const hooks = z.strictObject({
  before: strings.optional().describe("Shell commands to run before the engine. A failure fails the run."),
  after: strings.optional().describe("Shell commands to run once the stack has converged. A failure fails the run."),
  always: strings.optional().describe("Shell commands to run at the end of every run, whatever its result."),
});

const stackKeys = z.strictObject({
  engine: engine.optional().describe("The engine for these stacks."),
  engineVersion: z
    .string()
    .refine(isConstraint, "expected a version or a constraint, such as 1.9.8 or ~> 1.9")
    .optional()
    .describe('A version or a constraint for the engine, such as `"~> 1.9"`. It wins over version files.'),
  apply: z
    .enum(["auto", "approve", "manual"])
    .optional()
    .describe("`auto` applies what the guards allow, `approve` holds every plan, `manual` waits for `sync STACK`."),
  dependsOn: strings.optional().describe("Stacks that must converge first."),
  inputs: strings.optional().describe("Globs of further inputs, which cannot be seen from HCL."),
  ignoreInputs: strings.optional().describe("Globs of files that are no input, whatever reads them."),
  env: z.record(z.string(), scalar).optional().describe("Environment variables for the engine and the hooks."),
  envFrom: z
    .record(z.string(), z.string())
    .optional()
    .describe("Environment variables whose value is a shell command's output. They are treated as secrets."),
  hooks: hooks.optional(),
  varFiles: strings.optional().describe("Files to pass as `-var-file`, relative to the stack."),
  backendConfig: strings.optional().describe("Values for `-backend-config`: `key=value`, or a file in the stack."),
  workspace: z.string().min(1).optional().describe("The engine's workspace, created if it does not exist."),
  onDrift: z
    .enum(["hold", "revert"])
    .optional()
    .describe("`hold`, the default, holds a plan that would undo a live change. `revert` lets git win."),
  follow: z
    .boolean()
    .optional()
    .describe("`false` keeps a change in a Vault secret or another outside input from making these stacks pending."),
  heal: z.boolean().optional().describe("Let `sync` put back manual edits and deleted objects."),
});

const stackEntry = z.strictObject({
  match: strings.describe("Globs over directories or ids, such as `app`, `app@staging` or `*@production`."),
  ...stackKeys.shape,
  deployments: z
    .record(z.string(), stackKeys)
    .superRefine((deployments, context) => {
      for (const name of Object.keys(deployments).filter((one) => !DEPLOYMENT_NAME.test(one)))
        context.addIssue({ code: "custom", path: [name], message: NAME_RULE });
    })
    .optional()
    .describe("One stack `DIRECTORY@NAME` for each name, in place of the directory's one. Each takes the keys above."),
  deploymentsFrom: z
    .string()
    .refine((path) => path.includes(NAME) && !path.includes("*"), "expected a path with {name} in it, and no *")
    .optional()
    .describe("A path such as `envs/{name}.tfvars`: one deployment for each file that fits, which is its var file."),
});

const guard = z.strictObject({
  maxDestroy: z.int().min(0).default(5).describe("Hold a plan that deletes or replaces more resources than this."),
  destroyBudget: z
    .int()
    .min(0)
    .default(20)
    .describe("Hold further destroys once one sync would delete or replace more resources than this, fleet-wide."),
  protect: strings
    .default([])
    .describe("Globs over types, addresses and kinds to protect beside the defaults. It wins over `disposable`."),
  disposable: strings
    .default([])
    .describe("Globs over types, addresses and kinds that may be deleted or replaced unasked, within `maxDestroy`."),
  policy: z
    .string()
    .optional()
    .describe("A shell command that gets each plan's JSON on standard input, and vetoes it by exiting non-zero."),
  collapse: collapseSettings,
});

export const settingsSchema = z.strictObject({
  engine: engine
    .optional()
    .describe(
      "`tofu`, `terraform` or a path. By default, what version files and the last apply say, else `tofu` if installed.",
    ),
  parallelism: z
    .int()
    .min(1)
    .max(256)
    .default(4)
    .describe("How many stacks run at once. In the daemon, drift checks and pull-request plans count too."),
  include: strings.default([]).describe("Globs of directories that are stacks although they declare no backend."),
  exclude: strings.default([]).describe("Globs of directories that are not stacks."),
  ledger: z
    .strictObject({
      kubernetes: z
        .strictObject({
          namespace: z.string().min(1).describe("The namespace that holds the ledger's objects."),
          name: z.string().min(1).default("fleet").describe("Keeps apart several fleets in one namespace."),
          context: z.string().optional().describe("A kubeconfig context other than the current one."),
        })
        .optional(),
    })
    .default({})
    .describe("Where the ledger lives. By default it is embedded, under the repository's git directory."),
  stacks: z.array(stackEntry).default([]).describe("Settings for the stacks that match. Later entries win."),
  guard: guard.prefault({}),
  rollout: rolloutSettings,
  reuseProviders: z
    .boolean()
    .optional()
    .describe(
      "Unset, the Kubernetes, Helm and Vault providers serve several commands of a run wherever Holdfast can tell that this is safe. `false` turns that off. `true` also trusts a version manager's shim, and the programs that a stack runs.",
    ),
  lockTimeout: duration.prefault("5m").describe("How long to wait for someone else's state lock or claim."),
  timeouts: z
    .strictObject({
      init: duration.prefault("10m").describe("Deadline for `init`, and for reading state."),
      plan: duration.prefault("30m").describe("Deadline for a plan."),
      apply: duration.prefault("2h").describe("Deadline for an apply."),
      hook: duration.prefault("10m").describe("Deadline for each hook, `envFrom` command and policy."),
      operator: duration
        .prefault("2m")
        .describe("How long after an apply an operator may take to make a CRD or a Secret that the same stack needs."),
      health: duration.prefault("10m").describe("How long `sync` waits for a wave to be healthy and to soak."),
      stop: duration.prefault("2m").describe("How long an interrupted engine may take to save state and exit."),
    })
    .prefault({}),
  retry: z
    .strictObject({
      attempts: z.int().min(1).max(10).default(3).describe("Tries in all, for a run that meets a transient error."),
      delay: duration.prefault("2s").describe("The first wait. Each further one is twice as long."),
      patterns: z
        .array(z.string().refine(isRegExp, "expected a regular expression"))
        .default([])
        .describe("Regular expressions for further errors that are worth a retry."),
    })
    .prefault({}),
  drift: driftSettings,
  jobs: jobSettings,
  rules: rulesSettings,
  serve: serveSettings,
  forge: forgeSettings,
  notify: notifySettings,
});

export type StackKeys = z.output<typeof stackKeys>;
export type Settings = z.output<typeof settingsSchema>;

function isRegExp(source: string): boolean {
  try {
    new RegExp(source);
    return true;
  } catch {
    return false;
  }
}
