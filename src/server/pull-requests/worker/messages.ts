/** What the daemon tells a worker, and what it accepts back. A worker runs a pull request's code, so its answers are untrusted. */
import { z } from "zod";
import { some } from "../../../base/words.ts";
import type { Action } from "../../../engine/formats/plan.ts";
import type { Settings } from "../../../fleet/settings/schema.ts";
import type { PlanReport } from "../../../forge/plan-comment.ts";
import type { Cause } from "../../../ledger/drift-records.ts";
import type { AttributeChange, PlannedChange, PlanSummary } from "../../../ledger/plan-records.ts";
import type { Objection } from "../../../ledger/records.ts";
import { Unplannable } from "../failures.ts";
import type { LocalState } from "../local-states.ts";
import type { LedgerCopy } from "./ledger-copy.ts";

/** `survey` runs none of the pull request's code, and says which stacks to plan. `plan` runs it. */
export type Task = { task: "survey"; states: LocalState[] } | PlanTask;

export interface PlanTask {
  task: "plan";
  stacks: string[];
  parallelism: number;
  timeoutMs: number;
}

export type Order = Task & {
  source: Source;
  /** The base branch's. */
  settings: Settings;
  ledger: LedgerCopy;
};

/** Describes the archive that comes with an order. */
export interface Source {
  /** Where the daemon's clone lies. */
  top: string;
  /** The fleet's directory in the repository. */
  prefix: string;
  /** Free of credentials. */
  origin: string;
  branch: string;
  /** The pull request's head, as the forge names it. */
  revision: string;
  /** Commits that stand in for the base's and the pull request's. Their only parents stand in for the merge bases. */
  base: string;
  head: string;
  pack: Pack;
  /** The paths that stay as they are in the base. */
  trusted: string[];
}

/** The objects of one repository, in a file of the archive. */
export interface Pack {
  file: string;
  objectFormat: string;
  /** Commits that come without their parents. */
  shallow: string[];
  /** By path. */
  submodules: Record<string, Pack>;
}

export const STATE_FOLDER = "state";
export const UNTRACKED_FOLDER = "untracked";

const MOST_STACKS = 10_000;

const text = z.string();
const texts = z.array(text);
const amount = z.int().min(0);
const action = z.enum([
  "create",
  "update",
  "replace",
  "delete",
  "import",
  "move",
  "forget",
  "invoke",
] satisfies Action[]);
const cause = z.enum([
  "admission",
  "controller",
  "manual",
  "deleted",
  "conflict",
  "normalized",
  "unstable",
  "unknown",
] satisfies Cause[]);

/** With it, a key that is added to a plan does not compile until it is let through here, or named as left out. */
type Shape<Value, LeftOut extends keyof Value = never> = Record<Exclude<keyof Value, LeftOut>, z.ZodType>;

const attribute = z.object({
  path: text,
  before: text.optional(),
  after: text.optional(),
  forcesReplacement: z.boolean().optional(),
} satisfies Shape<AttributeChange>);

const change = z.object({
  address: text,
  action,
  name: text.optional(),
  contents: z.object({ names: texts, omitted: amount.optional(), unlisted: text.optional() }).optional(),
  attributes: z.array(attribute),
} satisfies Shape<PlannedChange, "valuesOmitted" | "result">);

const values = { wanted: text.optional(), found: text.optional() };

const liveChange = z.object({
  ...values,
  address: text,
  type: text,
  path: text,
  cause,
  fate: z.enum(["undone", "overwritten", "left"]),
  evidence: text,
  firstSeen: text,
  actor: text.optional(),
  field: text.optional(),
  changedAt: text.optional(),
  object: z.object({ apiVersion: text, kind: text, namespace: text.optional(), name: text }).optional(),
  release: z.object({ namespace: text, name: text, revision: amount }).optional(),
  part: z.object({ ...values, at: text }).optional(),
  deferred: z.literal(true).optional(),
});

const plan = z.object({
  counts: z.partialRecord(action, amount),
  changes: z.array(change),
  asked: z.array(change).optional(),
  live: z.array(liveChange).optional(),
  outputs: texts,
  omitted: amount.optional(),
  waits: texts.optional(),
} satisfies Shape<PlanSummary, "done">);

/** A guard's name is only compared, and never shown. An approval's id is not let through. */
const guard = text.transform((name) => name as Objection["guard"]);
const hold = z.object({ objections: z.array(z.object({ guard, reason: text, commands: texts.optional() })) });

const stack = z.object({
  path: text,
  state: text,
  ran: z.boolean(),
  reasons: texts,
  hold: hold.optional(),
  plan: plan.optional(),
});

const stacks = z.array(stack).max(MOST_STACKS);
const refusal = z.object({ error: text });

const survey = z.object({
  toPlan: texts.max(MOST_STACKS),
  statesNeeded: texts,
  stacks,
  hold: hold.optional(),
  settingsChanged: z.boolean(),
  fromBase: texts.optional(),
  violations: z.array(z.object({ rule: text, file: text, line: amount, address: text })),
  rollout: z
    .object({
      reach: z.array(z.object({ input: text, stacks: amount })),
      waves: z.array(z.object({ name: text, stacks: texts, soak: text.optional(), parallelism: amount.optional() })),
    })
    .optional(),
});

const plans = z.object({ stacks });

export function readSurvey(answer: unknown): z.output<typeof survey> {
  return read(survey, answer);
}

/** One entry for each stack that was `asked` for, in that order. */
export function readPlans(answer: unknown, asked: string[]): PlanReport["stacks"] {
  const given = new Map(read(plans, answer).stacks.map((one) => [one.path, one]));
  const wanted = new Set(asked);
  const strays = [...given.keys()].filter((path) => !wanted.has(path));
  if (strays.length > 0) throw new Unplannable(`its result speaks of stacks that were not asked for: ${some(strays)}`);
  return asked.map((path) => given.get(path) ?? { path, state: "failed", reasons: ["the result leaves it out"] });
}

function read<Value>(schema: z.ZodType<Value>, answer: unknown): Value {
  const refused = refusal.safeParse(answer);
  if (refused.success) throw new Unplannable(refused.data.error);
  const { data, error } = schema.safeParse(answer);
  if (!error) return data;
  throw new Unplannable(`its result is not valid, at ${error.issues[0]?.path.join(".") || "its top"}`);
}
