/** Whether what a stack last applied works. It is a fact beside the stack's state. */

export type Health = "healthy" | "progressing" | "unhealthy" | "unknown";

/** What a run leaves for later looks at health, which have no engine and no state. */
export interface HealthBasis {
  /** The latest run that changed something, and when. */
  change: string;
  at: string;
  /** Where the state has secrets that the cluster could quote: in its messages, or in the names of images too. */
  secrets: "none" | "messages" | "images";
}

/** What became of a Job. `expires`: it was running when last seen, and its TTL will remove it. `kept`: nothing should remove it. `unfinished`: it was deleted while it ran. */
export type JobFate = "kept" | "expires" | "expired" | "failed" | "unfinished";

/** The workloads that have been seen unwell, and not yet healthy with the same pods. */
export interface Unproven {
  /** By workload, the hash of its pods' spec then. */
  specs: Record<string, string>;
  /** Those that now run other pods, or none. */
  replaced: string[];
}

/** What one look has found. */
export interface Judgement {
  status: Health;
  reasons: string[];
  /** The latest time, by the cluster's clock, at which something became ready or was restarted. */
  readyAt?: string | undefined;
  /** By `namespace/name`, to tell what a Job's absence means. */
  jobs?: Record<string, JobFate> | undefined;
  unproven?: Unproven | undefined;
}

export interface HealthRecord extends Judgement {
  /** The run whose apply it is about. */
  change: string;
  since: string;
  /** With the run that it is since. */
  unproven?: (Unproven & { run: string | undefined }) | undefined;
  /** While the cluster cannot be read, what was known before. */
  before?: Pick<HealthRecord, "status" | "since"> | undefined;
}

/** The part of a `StackRecord` that health depends on. */
interface Judged {
  applied?: { run: string; kubernetes?: boolean | undefined; health?: HealthBasis | undefined } | undefined;
  attempted?: object | undefined;
  health?: HealthRecord | undefined;
}

/** The run that health is about. There is none while a later apply may have done part of its work. */
export function changeOf({ applied, attempted }: Judged): string | undefined {
  return attempted ? undefined : (applied?.health?.change ?? applied?.run);
}

/** Only Kubernetes objects have a health, and only once an apply of them is complete. */
export function isJudgeable(record: Judged | undefined): boolean {
  return record?.applied?.kubernetes === true && !record.attempted;
}

/** Nothing, unless it was judged for what was last applied. */
export function currentHealth(record: Judged): HealthRecord | undefined {
  return record.health?.change === changeOf(record) ? record.health : undefined;
}

/** Any run that converges ends the doubt, since its plan has compared the cluster with git. */
export function unprovenIn({ applied, health }: Judged): Unproven | undefined {
  return health?.unproven?.run === applied?.run ? health?.unproven : undefined;
}

/** `since` is when this status began. */
export function healthOf(record: Judged | undefined): { status: Health; reasons: string[]; since?: string } {
  const health = record && currentHealth(record);
  if (!health) return { status: "unknown", reasons: [] };
  return { status: health.status, reasons: health.reasons, since: health.since };
}

/**
 * The record after a look at `change`, or the same object if there is nothing to write. `at` is this machine's time, and
 * `skew` how many milliseconds that is ahead of the cluster's.
 */
export function healthSeen<Stack extends Judged>(
  record: Stack,
  change: string,
  found: Judgement,
  { at, skew }: { at: number; skew: number },
): Stack {
  if (changeOf(record) !== change) return record;
  const last = currentHealth(record);
  const { status, reasons } = found;
  const known = last?.status === "unknown" && status !== "unknown" ? last.before : last;
  let since = known?.status === status ? Date.parse(known.since) : at;

  let { readyAt } = last ?? {};
  if (status === "healthy" && found.readyAt !== undefined && found.readyAt > (readyAt ?? "")) {
    // It has been unready or restarted since the last look, though both looks found it healthy.
    readyAt = found.readyAt;
    since = Math.min(at, Math.max(since, Date.parse(readyAt) + skew));
  }
  const before = last?.status === "unknown" ? last.before : last && { status: last.status, since: last.since };
  const health: HealthRecord = {
    ...{ change, status, reasons, since: new Date(since).toISOString(), readyAt, jobs: found.jobs },
    before: status === "unknown" ? before : undefined,
    unproven: found.unproven && { ...found.unproven, run: record.applied?.run },
  };
  return JSON.stringify(health) === JSON.stringify(record.health) ? record : { ...record, health };
}
