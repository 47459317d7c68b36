/** One look at the objects of any number of stacks, with no engine. */

import { withDeadline } from "../base/deadline.ts";
import { formatDuration } from "../base/duration.ts";
import { UserError } from "../base/errors.ts";
import { groupBy } from "../base/group-by.ts";
import { maskUrls } from "../base/secrets.ts";
import { shorten } from "../base/words.ts";
import type { KubeClient } from "../kube/client.ts";
import { describeObject, namespacedName, type ObjectRef } from "../kube/objects.ts";
import type { Health, JobFate, Judgement } from "../ledger/health.ts";
import { ClusterReading } from "./cluster-reading.ts";
import { DELETED, fateOf, fateOfMissing, judgeMissingJob, judgeObject, readyTimesOf } from "./judge.ts";
import { groupKindOf, type LiveObject } from "./live-object.ts";
import { unprovenAfter } from "./unproven.ts";
import type { Surroundings, Verdict } from "./verdict.ts";
import type { Wording } from "./wording.ts";

/** For all the requests to one cluster together. */
const DEADLINE_MS = 30_000;
const MOST_REASONS = 5;
const LONGEST_REASON = 400;
/** A stack is as bad as its worst object. What is known to be wrong comes before what could not be checked. */
const WORST_FIRST: Health[] = ["unhealthy", "unknown", "progressing"];

export interface Target {
  client: KubeClient;
  object: ObjectRef;
}

/** One stack's objects. */
export interface Subject {
  targets: Target[];
  /** Why some of them are not among `targets`. */
  gaps: string[];
  /** By this machine's clock. */
  appliedAt: number;
  /** From the look before. */
  jobs: Judgement["jobs"];
  unproven?: Judgement["unproven"];
  wording: Wording;
}

interface Finding extends Verdict, Pick<LiveObject, "podSpec" | "replicas"> {
  fate?: JobFate | undefined;
  readyTimes?: number[];
}

interface Found extends Judgement {
  /** The objects that are not known to be healthy. */
  unwell: Target[];
}

/** Pods and Events are not watched, so what is not healthy is polled: at first often, and less as it stays so. */
export function pollAfter(unwellForMs: number): number {
  return Math.min(Math.max(unwellForMs / 10, 2000), 60_000);
}

/** One judgement for each subject. It throws if `signal` aborts. */
export async function judgeSubjects(subjects: Subject[], signal: AbortSignal | undefined): Promise<Found[]> {
  const all = subjects.flatMap((subject) => subject.targets.map((target) => ({ target, subject })));
  const findings = new Map<Target, Finding>();
  const readCluster = async (client: KubeClient, own: typeof all, deadline: AbortSignal): Promise<void> => {
    const reading = new ClusterReading(client, deadline);
    const judge = (some: typeof all): void => {
      for (const { target, subject } of some) findings.set(target, findingOf(target, subject, reading));
    };
    await reading.readObjects(own.map(({ target }) => target.object));
    judge(own);
    const unexplained = own.filter(({ target, subject }) =>
      needsEvents(target, subject, reading, findings.get(target)),
    );
    await reading.readEvents(unexplained.map(({ target }) => target.object));
    judge(unexplained);
  };
  await Promise.all(
    [...groupBy(all, ({ target }) => target.client)].map(([client, own]) =>
      withDeadline(DEADLINE_MS, signal, (deadline) =>
        readCluster(client, own, deadline).catch((error: unknown) => {
          signal?.throwIfAborted();
          const silence = new UserError(`${client.server} did not answer within ${formatDuration(DEADLINE_MS)}`);
          const failure = deadline.aborted ? silence : error;
          if (!(failure instanceof UserError)) throw error;
          for (const { target } of own) findings.set(target, unchecked(failure));
        }),
      ),
    ),
  );
  return subjects.map((subject) => judgementOf(subject, findings));
}

function findingOf({ client, object }: Target, subject: Subject, reading: ClusterReading): Finding {
  const live = reading.find(object);
  if (live instanceof UserError) return unchecked(live);
  const now = client.now();
  const around: Surroundings = {
    now,
    appliedAt: subject.appliedAt + now - Date.now(),
    ownedBy: (uid) => reading.ownedBy(uid),
    events: reading.eventsIn(object.namespace),
    wording: subject.wording,
  };
  const named = (verdict: Verdict): Verdict =>
    verdict.reason === undefined ? verdict : { ...verdict, reason: `${describeObject(object)}: ${verdict.reason}` };
  if (isJob(object) && (!live || (live.deleting && live.expires))) {
    const fate = live ? fateOf(live) : fateOfMissing(object.name, subject.jobs?.[namespacedName(object)], around);
    return { ...named(judgeMissingJob(fate)), fate };
  }
  if (!live) return named(DELETED);
  const verdict = named(judgeObject(object, live, around));
  const { podSpec, replicas } = live;
  const fate = isJob(object) ? fateOf(live) : undefined;
  return { ...verdict, podSpec, replicas, fate, readyTimes: readyTimesOf(live, around) };
}

function needsEvents({ object }: Target, { jobs }: Subject, reading: ClusterReading, found?: Finding): boolean {
  if (reading.find(object)) return found?.status === "progressing" || found?.status === "unhealthy";
  // The Event of its completion can come after a TTL of zero has removed a Job.
  return (
    isJob(object) &&
    (jobs?.[namespacedName(object)] !== found?.fate || found?.status === "unknown" || found?.fate === "unfinished")
  );
}

function isJob(object: ObjectRef): boolean {
  return groupKindOf(object) === "batch/Job";
}

function unchecked(error: UserError): Verdict {
  return { status: "unknown", reason: maskUrls(error.message.split("\n")[0] ?? "") };
}

function judgementOf({ targets, gaps, jobs: known, unproven }: Subject, findings: ReadonlyMap<Target, Finding>): Found {
  const own = targets.map((target) => findings.get(target) as Finding);
  const verdicts = [...gaps.map((reason): Verdict => ({ status: "unknown", reason })), ...own];
  const bad = WORST_FIRST.flatMap((status) => verdicts.filter((verdict) => verdict.status === status));
  const reasons = [...new Set(bad.map(({ reason = "" }) => shorten(reason, LONGEST_REASON)))];
  const more = reasons.length > MOST_REASONS ? [`and ${reasons.length - MOST_REASONS} more`] : [];
  const readyAt = own.flatMap(({ readyTimes = [] }) => readyTimes).reduce((a, b) => Math.max(a, b), 0);
  const fates = targets.flatMap(({ object }, at) => (own[at]?.fate ? [[namespacedName(object), own[at].fate]] : []));
  const sighted = targets.map(({ object }, at) => ({ ...(own[at] as Finding), name: describeObject(object) }));
  return {
    status: bad[0]?.status ?? "healthy",
    reasons: [...reasons.slice(0, MOST_REASONS), ...more],
    unwell: targets.filter((_, at) => own[at]?.status !== "healthy"),
    readyAt: readyAt > 0 ? new Date(readyAt).toISOString() : undefined,
    jobs: fates.length > 0 ? { ...known, ...Object.fromEntries(fates) } : known,
    unproven: unprovenAfter(unproven, sighted),
  };
}
