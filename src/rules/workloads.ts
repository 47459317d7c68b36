import { type AttributePath, isUnder, parsePath, printPath } from "../hcl/attribute-path.ts";

const TEMPLATE = "spec[0].template[0]";

/** Where each of the Kubernetes provider's types keeps its pod template. */
const TEMPLATES = new Map(
  Object.entries({
    kubernetes_deployment: TEMPLATE,
    kubernetes_stateful_set: TEMPLATE,
    kubernetes_daemonset: TEMPLATE,
    kubernetes_daemon_set: TEMPLATE,
    kubernetes_replication_controller: TEMPLATE,
    kubernetes_job: TEMPLATE,
    kubernetes_cron_job: `spec[0].job_template[0].${TEMPLATE}`,
  }),
);

/** A type's name without its API version, which both spellings share. */
export function familyOf(type: string): string {
  return type.replace(/_v\d+((alpha|beta)\d+)?$/, "");
}

export function isWorkload(type: string): boolean {
  return TEMPLATES.has(familyOf(type));
}

/** A rule's path for one resource type, or nothing if it speaks of a pod template that the type lacks. */
export function expandPath(text: string, type: string): AttributePath | undefined {
  const shorthand = /^\$(pod|template)\b/.exec(text);
  if (!shorthand) return parsePath(text);
  const rest = text.slice(shorthand[0].length);
  if (familyOf(type) === "kubernetes_pod" && shorthand[1] === "pod") return parsePath(`spec[0]${rest}`);
  const template = TEMPLATES.get(familyOf(type));
  return template === undefined
    ? undefined
    : parsePath(`${template}${shorthand[1] === "pod" ? ".spec[0]" : ""}${rest}`);
}

/** The reverse of `expandPath`: a spelling that fits every workload, where there is one. */
export function abbreviatePath(path: AttributePath, type: string): string {
  for (const shorthand of isWorkload(type) ? ["$pod", "$template"] : []) {
    const prefix = expandPath(shorthand, type);
    if (prefix && isUnder(prefix, path)) {
      return printPath([{ kind: "name", name: shorthand, quoted: false }, ...path.slice(prefix.length)]);
    }
  }
  return printPath(path);
}
