/** How the daemon isolates the plans of pull requests. None of it comes from the repository, so no commit can change it. */

import { isAbsolute, resolve } from "node:path";
import { z } from "zod";
import { parseDuration } from "../../../base/duration.ts";
import { UserError } from "../../../base/errors.ts";
import { parseJson } from "../../../base/json.ts";
import { splitList } from "../../../base/words.ts";
import { podTemplate } from "../../../fleet/settings/jobs.ts";
import type { PodTemplate } from "../../../kube/job/manifest.ts";
import { isPort } from "./loopback.ts";

type Flag = "Isolation" | "Namespace" | "ServiceAccount" | "PodTemplate" | "Kubeconfig" | "Files" | "Ports" | "Timeout";
export type PlanIsolationFlags = Partial<Record<`plan${Flag}`, string>>;

interface Common {
  /** The variables that plans are given. */
  env: NodeJS.ProcessEnv;
  /** Git pathspecs for the untracked files of the daemon's clone that plans get copies of. */
  untracked: string[];
  timeoutMs: number;
}

export interface BubblewrapOptions extends Common {
  kind: "bubblewrap";
  kubeconfig: string | undefined;
  /** Further files and directories of this machine that plans may read. */
  readable: string[];
  /** Further ports of this machine's loopback that plans may reach. */
  ports: number[];
}

export interface JobOptions extends Common {
  kind: "job";
  namespace: string;
  serviceAccount: string;
  template: PodTemplate | undefined;
}

export type IsolationOptions = BubblewrapOptions | JobOptions | (Common & { kind: "none" });

export const PLAN_VARIABLE = "HOLDFAST_PLAN_ENV_";

export function isolationOptions(flags: PlanIsolationFlags, cwd: string, env: NodeJS.ProcessEnv): IsolationOptions {
  const { planNamespace: namespace, planKubeconfig, planServiceAccount, planPodTemplate } = flags;
  const kind = flags.planIsolation || (namespace ? "job" : "bubblewrap");
  const files = splitList(flags.planFiles);
  const readable = files.filter((file) => isAbsolute(file)).map((file) => resolve(file));
  const common = {
    env: variablesFor(env),
    untracked: files.filter((file) => !isAbsolute(file)).map(requireInClone),
    timeoutMs: timeoutOf(flags.planTimeout || "1h"),
  };
  switch (kind) {
    case "bubblewrap": {
      const kubeconfig = planKubeconfig ? resolve(cwd, planKubeconfig) : undefined;
      return { ...common, kind, readable, kubeconfig, ports: splitList(flags.planPorts).map(portOf) };
    }
    case "job": {
      if (!namespace) throw new UserError("--plan-isolation job needs --plan-namespace");
      if (planKubeconfig || readable.length > 0) {
        throw new UserError("a Job cannot read this machine's files, which --plan-kubeconfig or --plan-files names", {
          hint: "Mount a Secret of the plans' namespace with --plan-pod-template.",
        });
      }
      if (flags.planPorts) throw new UserError("a Job cannot reach this machine's loopback, which --plan-ports names");
      const template = planPodTemplate ? templateOf(planPodTemplate) : undefined;
      return { ...common, kind, namespace, serviceAccount: planServiceAccount || "holdfast-plan", template };
    }
    case "none":
      return { ...common, kind, untracked: ["."] };
    default:
      throw new UserError("--plan-isolation takes one of bubblewrap, job, none");
  }
}

function variablesFor(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const given = Object.entries(env).filter(([name]) => name.startsWith(PLAN_VARIABLE) && name !== PLAN_VARIABLE);
  return Object.fromEntries(given.map(([name, value]) => [name.slice(PLAN_VARIABLE.length), value]));
}

function requireInClone(pattern: string): string {
  if (!pattern.startsWith("~") && !pattern.split("/").includes("..")) return pattern;
  throw new UserError(`--plan-files ${pattern} is not in the repository`, { hint: "Give its absolute path." });
}

function portOf(given: string): number {
  if (isPort(Number(given))) return Number(given);
  throw new UserError(`--plan-ports ${given} is not a port`, { hint: "such as 5432,9000" });
}

function timeoutOf(given: string): number {
  const ms = parseDuration(given) ?? 0;
  if (ms >= 1000) return ms;
  throw new UserError(`--plan-timeout ${given} is not a duration of 1s or more`, { hint: "such as 30m or 2h" });
}

function templateOf(json: string): PodTemplate {
  const { data, error } = podTemplate.safeParse(parseJson(json));
  if (data) return data;
  throw new UserError("--plan-pod-template is not JSON in the shape of jobs.podTemplate", {
    hint: z.prettifyError(error),
  });
}
