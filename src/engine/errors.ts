/** The one place where what an engine says of a failure is matched against patterns. */
import { UserError } from "../base/errors.ts";
import { type Diagnostic, formatDiagnostic } from "./formats/output.ts";
import { locatedErrorsIn } from "./formats/plain-errors.ts";
import type { CommandResult } from "./process/result.ts";
import { SHIM_MARKER } from "./terragrunt/shim.ts";

const ERRORS_SHOWN = 10;
const STDERR_SHOWN = 30;

/** A state lock that stopped a command, as the engine reports it. Fields are empty where the backend gives none. */
export interface StateLock {
  id: string;
  who: string;
  operation: string;
  /** ISO 8601. */
  created: string;
}

/** The first that matches counts. */
const KINDS = [
  [
    "variable-mismatch",
    /Mismatch between input and plan variable value|Can't change variable when applying a saved plan/,
  ],
  ["missing-variable", /No value for required variable|Failed to request input from user for variable/],
  ["takes-no-variables", /flag provided but not defined: -var-file/],
  ["stray-argument", /Too many command line arguments/],
  ["no-shim", new RegExp(`Failed to load "${SHIM_MARKER}"`)],
  ["remote-execution", /Saving a generated plan is currently not supported/],
  ["vcs-workspace", /not allowed for workspaces with a VCS connection/],
  ["lock-file-outdated", /does\s+not\s+match\s+configured\s+version\s+constraint/],
  ["lock-file-incomplete", /Provider dependency changes detected/],
  ["already-managed", /Resource already managed/],
  ["foreign-object", /exists and cannot be imported into the current release/],
  /** `state push` found a newer state in the backend, or one of another lineage. */
  ["state-refused", /cannot (import|overwrite)/],
  /** As `terraform_remote_state` and Terragrunt say that a dependency has never been applied. */
  ["no-upstream-state", /Unable to find remote state|detected no outputs/],
  ["bad-workspace", /invalid (workspace|state) name|workspace name .* is not allowed|workspaces (are )?not supported/i],
  ["backend-changed", /Backend configuration changed|state migration/i],
  ["needs-init", /(tofu|terraform)\s+init|Required plugins|Failed to load plugin|unavailable provider "/],
] as const;

export type EngineErrorKind = "locked" | (typeof KINDS)[number][0] | "other";

/** Why a workspace in HCP Terraform or its like refuses a run, and what to do about it. */
export const WORKSPACE_ADVICE = {
  "remote-execution":
    'Holdfast applies only a saved plan, and `backend "remote"` saves none with remote execution. ' +
    "Set the workspace's execution mode to Local, or use a `cloud` block.",
  "vcs-workspace":
    "Holdfast applies only a saved plan, and a workspace that is connected to a VCS takes none with remote execution. " +
    "Disconnect it, set its execution mode to Local, or `exclude` the stack.",
} satisfies Partial<Record<EngineErrorKind, string>>;

/** What a plan did not find, and another stack's apply may supply: a CRD or a namespace, or a part of its outputs. */
export type Lack = { what: "object" } | { what: "attribute"; name: string };

const NO_OBJECT =
  /API did not recognize GroupVersionKind|no matches for kind|isn't valid for cluster|namespaces "[^"]+" not found/;
const NO_ATTRIBUTE = /does not have an attribute named "([^"]+)"/g;

/** One error, with what it lacks where its words tell. `block` is the header of the block at fault, as `data.a.b`. */
export type PlanError = { address?: string | undefined; block?: string | undefined } & (
  | { lacks: "keys" }
  | { lacks: "field"; address: string }
  | { lacks: "kind"; kind?: string | undefined; group?: string | undefined; apiVersion?: string | undefined }
  | { lacks: "namespace"; name: string }
  | { lacks: "object"; address: string }
  | { lacks?: undefined }
);

const NO_ACCESS = [
  /credential|unauthori[sz]ed|forbidden|authenticat|(permission|access) ?denied|\b40[13]\b|\btoken\b|password|api[_ ]?key/i,
  // With no kubeconfig, the Kubernetes providers try localhost.
  /no configuration has been provided|no client config|cluster unreachable|config_path|dial tcp \S+:80\b/i,
  /No value for required variable|environment variable|no such file|no file exists|: (command )?not found|not on PATH/i,
];

const TRANSIENT = [
  /Failed to install provider(?![\s\S]*checksum)|could not (connect to|query) provider registry|failed to request discovery document/i,
  /i\/o timeout|handshake timeout|Client\.Timeout|context deadline exceeded|(request|connection|operation) timed out|timeout awaiting/i,
  /connection reset by peer|unexpected EOF|http2: (client connection lost|server sent GOAWAY)|etcdserver: leader changed/i,
  /Internal Server Error|Bad Gateway|Service Unavailable|Gateway Time-?out|Too Many Requests|currently unable to handle the request/i,
  /\b(status|code|HTTP)( ?code)?[:= ]+(5\d\d|429)\b|\b(Error|RESPONSE) (5\d\d|429)\b/i,
  /\b(Throttling(Exception)?|RequestLimitExceeded|SlowDown|rateLimitExceeded)\b|Rate exceeded/,
  // The webhook could not be reached. One that refuses an object says "denied the request".
  /failed calling webhook|conversion webhook for .* failed/,
  /Saved plan is stale/,
  // The Helm provider does not plan a new revision for an upgrade that only retries a failed one. That upgrade has worked.
  /inconsistent result after apply: When applying changes to \S*helm_release\..*: \.metadata\b/,
];
const LOST_PROVIDER = /^(Plugin did not respond|Plugin error|Request cancelled|execution halted)/m;
/** The provider is alive, and has refused a call that changes nothing, as for a manifest whose CRD has gone. */
const REFUSED_READ = /\.(UpgradeResourceState|ReadResource|PlanResourceChange): rpc error: code = Unknown/;
const EXISTS = /already exists|cannot re-?use a name that is still in use/i;
const ECHOES_THE_ASKER =
  /Workspace is already locked|already locked for workspace creation|already locked, failed to (read|unmarshal) body/;
const LOST_BACKEND = /Failed to (save|persist) state|Error releasing the state lock/;

/** Both engines put this before the errors of a configuration that `init` cannot read. It names no cause. */
const PREAMBLE = /^\w+ encountered problems during initiali[sz]ation/;

/** Commands whose names do not read as a step of a run. */
const DOING: Record<string, string> = {
  state: "the transfer of state",
  show: "the reading of the plan",
  output: "the reading of outputs",
};

/** A release that did not get ready in its `timeout`. A request that times out is named with its URL. */
function isHelmsOwnTimeout({ address = "", summary, detail }: CommandResult["errors"][number]): boolean {
  const text = `${summary}: ${detail}`;
  return /(^|\.)helm_release\./.test(address) && text.includes("context deadline exceeded") && !text.includes("://");
}

export class EngineError extends UserError {
  readonly kind: EngineErrorKind;
  readonly result: CommandResult;
  /** Each diagnostic, with file and line. */
  readonly reasons: string[];
  /** The engine had no chance to put everything in state and release its lock. */
  readonly abrupt: boolean;
  /** Present if `kind` is `locked`. */
  readonly lock: StateLock | undefined;

  constructor(command: string, result: CommandResult, locate: (file: string) => string) {
    const reasons = explain(command, result, locate);
    super(reasons.join("\n"));
    this.result = result;
    this.reasons = reasons;
    this.abrupt = endedAbruptly(result);
    // An engine that fails to release its own lock prints the same details as one that meets someone else's.
    this.lock = this.abrupt ? undefined : lockIn(`${this.message}\n${result.stderr}`);
    const said = result.errors.length === 0 && locatedErrorsIn(result.stderr).length > 0 ? result.stderr : this.message;
    this.kind = this.lock ? "locked" : (KINDS.find(([, pattern]) => pattern.test(said))?.[0] ?? "other");
    reasons.push(...adviceOn(this.kind, command));
  }

  /** Whether trying again may help. `patterns` are the user's further regular expressions. */
  isTransient(patterns: string[]): boolean {
    const { errors, stderr, stopped } = this.result;
    if (this.abrupt || stopped || errors.some(isHelmsOwnTimeout)) return false;
    const said = errors.length > 0 ? errors.map(({ summary, detail }) => `${summary}: ${detail}`).join("\n") : stderr;
    return [...TRANSIENT, ...patterns.map((pattern) => new RegExp(pattern))].some((pattern) => pattern.test(said));
  }

  /** For a `variable-mismatch` or a `missing-variable`, the variables that it is about. */
  namedVariables(): string[] {
    const names = this.result.errors.flatMap(
      ({ summary, detail }) =>
        /variable (?:"|var\.|(?=\S+ cannot be set))([\w-]+)/.exec(`${summary}\n${detail}`)?.[1] ?? [],
    );
    return [...new Set(names)];
  }

  /** What the command did not find. Empty unless that accounts for every error. */
  lacks(): Lack[] {
    const { errors, stderr } = this.result;
    // Terragrunt's own errors come as plain text.
    const texts = errors.length > 0 ? errors.map(({ summary, detail }) => `${summary}: ${detail}`) : [stderr];
    const found = texts.map((text): Lack[] =>
      NO_OBJECT.test(text)
        ? [{ what: "object" }]
        : [...text.matchAll(NO_ATTRIBUTE)].map(([, name = ""]) => ({ what: "attribute", name })),
    );
    return found.every((lacks) => lacks.length > 0) ? found.flat() : [];
  }

  planErrors(): PlanError[] {
    return this.result.errors.map(planErrorOf);
  }
}

function planErrorOf({ summary, detail, address, snippet }: Diagnostic): PlanError {
  const text = `${summary}: ${detail}`;
  const header = snippet?.context?.replace(/^resource /, "").replaceAll('"', "");
  const place = { address, block: header?.replaceAll(" ", ".") };
  if (/^Invalid (count|for_each) argument: .*(until apply|only after apply)/s.test(text))
    return { ...place, lacks: "keys" };
  if (address && summary === "Manifest configuration incompatible with resource schema")
    return { ...place, lacks: "field", address };
  const [, kind, within, name] = /no matches for kind "([^"]+)" in (group|version) "([^"]*)"/.exec(text) ?? [];
  if (within === "version") return { ...place, lacks: "kind", kind, apiVersion: name };
  if (kind || text.includes("API did not recognize GroupVersionKind"))
    return { ...place, lacks: "kind", kind, group: name };
  const [, namespace] = /namespaces "([^"]+)" not found/.exec(text) ?? [];
  if (namespace) return { ...place, lacks: "namespace", name: namespace };
  const [, source] = /produced a null value for (.*\bdata\.kubernetes_.+)\.$/m.exec(text) ?? [];
  return source ? { ...place, lacks: "object", address: source } : place;
}

/** Whether a failure may be for want of a credential, a variable, a file or a program that the run was not given. */
export function mayLackAccess(reason: string): boolean {
  return NO_ACCESS.some((pattern) => pattern.test(reason));
}

export function isEngineError(error: unknown, kind: EngineErrorKind): error is EngineError {
  return error instanceof EngineError && error.kind === kind;
}

/** Whether the engine died, so that neither its state nor its output need be whole. */
export function wasKilled({ exit, stderr }: CommandResult): boolean {
  // Terragrunt turns its engine's death into an exit code of its own.
  return exit === "died" || (exit !== 0 && /signal: \w+|exit status -1|^(panic|fatal error):/m.test(stderr));
}

/** Whether the engine ended without the chance to put everything in state and release its lock. */
export function endedAbruptly(result: CommandResult): boolean {
  const { exit, stopped, errors, stderr } = result;
  const summaries = errors.flatMap(({ summary, detail }) => (REFUSED_READ.test(detail) ? [] : summary)).join("\n");
  if (LOST_BACKEND.test(`${summaries}\n${stderr}`)) return true;
  if (exit === 0 || exit === "unstarted") return false;
  return stopped !== undefined || wasKilled(result) || LOST_PROVIDER.test(summaries);
}

/** An engine that is interrupted once still releases its lock. A second interrupt makes it quit at once. */
export function mayHaveLeftLock(result: CommandResult): boolean {
  const said = [...result.errors.map(({ summary }) => summary), result.stderr].join("\n");
  return wasKilled(result) || LOST_BACKEND.test(said) || /operation canceled|Two interrupts received/.test(said);
}

/** The resources whose create was refused, because something of that name is there. */
export function alreadyExisting({ errors }: CommandResult): string[] {
  return errors.flatMap(({ address, summary, detail }) =>
    address && EXISTS.test(`${summary} ${detail}`) ? [address] : [],
  );
}

export function describeLock({ id, who, operation, created }: StateLock): string {
  const details = [
    operation.replace("OperationType", "").toLowerCase(),
    created && `since ${created}`,
    id && `lock ${id}`,
  ].filter(Boolean);
  const holder = who ? ` by ${who}` : ", and its holder is not known";
  return `the state is locked${holder}${details.length > 0 ? ` (${details.join(", ")})` : ""}`;
}

function lockIn(text: string): StateLock | undefined {
  if (!/Error acquiring the state lock|Lock Info:|failed to lock|state is already locked/i.test(text)) return undefined;
  const field = (name: string): string => new RegExp(`\\b${name}: +(.*)`).exec(text)?.[1]?.trim() ?? "";
  // An S3 or database error while locking is a failure, not somebody's lock.
  if (field("ID") === "" && !/already locked|resource temporarily unavailable/i.test(text)) return undefined;
  // `pg`, `cloud` and some versions of `http` know at most the lock's id, and print the asker's own details.
  const id = /already locked: ID=(\S*)|already locked \(lock ID: "(.*?)"/.exec(text)?.slice(1).join("");
  const echoed = id === undefined ? ECHOES_THE_ASKER.test(text) : id !== field("ID") || text.includes("(lock ID: ");
  if (echoed) return { id: id ?? "", who: "", operation: "", created: "" };
  const created = Date.parse(field("Created").replace(/^(\S+) (\S+) ([+-]\d\d)(\d\d).*/, "$1T$2$3:$4"));
  return {
    id: field("ID"),
    who: field("Who"),
    // GitLab gives the name of its own user, and the asker's operation.
    operation: field("Who").includes("@") ? field("Operation") : "",
    created: Number.isNaN(created) ? "" : new Date(created).toISOString(),
  };
}

function adviceOn(kind: EngineErrorKind, command: string): string[] {
  if (kind === "remote-execution" || kind === "vcs-workspace") return [WORKSPACE_ADVICE[kind]];
  if (kind === "lock-file-incomplete")
    return ["Holdfast never changes a lock file that git tracks. Run `init` in the stack, and commit that file."];
  if (kind === "foreign-object")
    return ["If the object is meant to move into this chart, set `take_ownership = true` on the release."];
  if (kind === "stray-argument" && command === "apply")
    return [
      'With a saved plan, Terragrunt drops a `-var` and leaves its value. In `extra_arguments`, make the two one item: "-var=x=1".',
    ];
  if (kind === "missing-variable" && command in DOING)
    return [
      "Holdfast also runs `show`, `state` and `output`. Give them the variable through `varFiles`, or add them to the commands of Terragrunt's `extra_arguments`.",
    ];
  return [];
}

function causesIn({ errors, stderr }: CommandResult): Diagnostic[] {
  if (errors.length === 0) {
    const located = locatedErrorsIn(stderr);
    // An error with no place would be lost, so then the output is shown as it is.
    const all = stderr.match(/(?<=^Error: ).*/gm)?.filter((summary) => !PREAMBLE.test(summary)) ?? [];
    return located.length === all.length ? located : [];
  }
  const causes = errors.filter(({ summary }) => !PREAMBLE.test(summary));
  return causes.length > 0 ? causes : errors;
}

function explain(command: string, result: CommandResult, locate: (file: string) => string): string[] {
  const { exit, stopped, stderr } = result;
  const errors = causesIn(result);
  const step = DOING[command] ?? command;
  if (stopped === "interrupted") return [`${step} was interrupted`];
  if (stopped === "deadline") return [`${step} passed its deadline and was stopped (see \`timeouts\` in the settings)`];
  if (typeof exit !== "number") return [`the engine was killed during ${step}`];
  if (errors.length === 0)
    return [`${command} exited with ${exit}${stderr && `\n${stderr.split("\n").slice(-STDERR_SHOWN).join("\n")}`}`];
  const shown = errors.slice(0, ERRORS_SHOWN).map((error) => formatDiagnostic(error, locate));
  return errors.length > shown.length ? [...shown, `and ${errors.length - shown.length} more errors`] : shown;
}
