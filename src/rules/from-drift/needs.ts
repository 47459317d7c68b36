import { personMatcher } from "../../drift/diagnose/causes.ts";
import type { Fleet } from "../../fleet/stack.ts";
import { parse } from "../../hcl/parse.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { StackRecord } from "../../ledger/records.ts";
import { evaluateRules, matches } from "../evaluate.ts";
import { applyRules } from "../fix.ts";
import { optOutOf } from "../opt-out.ts";
import { type Resource, resourcesOf } from "../resource.ts";
import { compileRule, type Rule } from "../rule.ts";
import type { SourceFile, SourceFiles } from "../sources.ts";
import { definitionOf } from "./definition.ts";
import { isForRules, type Remedy, type RuleFinding, remediesFor } from "./remedy.ts";

export interface StackFinding {
  stack: string;
  finding: RuleFinding;
}

/** A finding that no rule can settle. */
export interface Unresolved extends StackFinding {
  reason: string;
}

/** A remedy that no rule provides yet, and the resources whose findings call for it. */
export interface Need {
  remedy: Remedy;
  evidence: Map<Resource, StackFinding[]>;
}

export interface Needs {
  needs: Need[];
  unresolved: Unresolved[];
  /** The fleet's own rules that would settle a finding, once `fix` applies them. */
  existing: Rule[];
  /** The findings that those would settle. */
  covered: StackFinding[];
  /** Every resource of the fleet. */
  resources: Resource[];
}

/** By stack, what the last drift check found, and the conflicts and live changes that hold a plan. */
export function findingsIn(records: Records): Map<string, RuleFinding[]> {
  return new Map([...records].map(([path, record]) => [path, findingsOf(record)]));
}

function findingsOf({ drift, lastAttempt }: StackRecord): RuleFinding[] {
  // One with no command is about a field that no attribute stands for.
  const objections = lastAttempt?.hold?.objections.filter(({ commands }) => commands?.length) ?? [];
  const held = objections.flatMap(({ guard, finding }) => (finding ? [{ ...finding, held: guard === "revert" }] : []));
  const keyOf = ({ address, path, field, cause }: Finding): string => JSON.stringify([address, path, field, cause]);
  return [...new Map([...(drift?.findings ?? []), ...held].map((finding) => [keyOf(finding), finding])).values()];
}

export function gatherNeeds(
  sources: SourceFiles,
  fleet: Fleet,
  findings: ReadonlyMap<string, readonly RuleFinding[]>,
): Needs {
  const resourcesIn = remembered((source: SourceFile) => resourcesOf(source));
  const resources = new Set(sources.read(sources.tracked).flatMap(resourcesIn));
  const rules = fleet.settings.rules.map(compileRule);
  const isPerson = personMatcher(fleet.settings.drift.manualManagers);
  const needs = new Map<string, Need>();
  const unresolved: Unresolved[] = [];
  const existing = new Set<Rule>();
  const covered: StackFinding[] = [];

  /** Records the remedy as needed or as already provided. Returns the reason if it cannot be used. */
  function consider(remedy: Remedy, resource: Resource, shown: StackFinding): string | undefined {
    const probe = compileRule({ id: "proposed", ...remedy.action });
    const verdicts = evaluateRules([probe], resource).flatMap((judgement) => judgement.verdicts);
    if (verdicts.length === 0) return undefined;
    const obstacle = verdicts.find((verdict) => verdict.kind === "unfixable");
    if (obstacle) return `${resource.source.path}: ${obstacle.reason}`;
    const { submodule } = resource.source;
    if (submodule !== undefined) return `its block is in the submodule ${submodule}: change it in that repository`;
    const provider = rules.find((rule) => provides(rule, probe, resource));
    if (provider && optOutOf(resource, provider.id)) return `it opts out of the rule ${provider.id}`;
    // It is not among the tracked files if its module lies above the fleet's root.
    resources.add(resource);
    if (provider) {
      existing.add(provider);
      covered.push(shown);
    } else {
      const need = needs.get(JSON.stringify(remedy)) ?? { remedy, evidence: new Map<Resource, StackFinding[]>() };
      need.evidence.set(resource, [...(need.evidence.get(resource) ?? []), shown]);
      needs.set(JSON.stringify(remedy), need);
    }
    return undefined;
  }

  for (const stack of fleet.stacks) {
    const definition = remembered((address: string) => definitionOf(sources, stack, address, resourcesIn));
    for (const finding of (findings.get(stack.path) ?? []).filter(isForRules)) {
      const shown = { stack: stack.path, finding };
      const resource = definition(finding.address);
      const remedies = typeof resource === "string" ? resource : remediesFor(finding, resource, isPerson);
      if (typeof remedies === "string") unresolved.push({ ...shown, reason: remedies });
      else if (typeof resource !== "string") {
        const [reason] = remedies.flatMap((remedy) => consider(remedy, resource, shown) ?? []);
        if (reason !== undefined) unresolved.push({ ...shown, reason });
      }
    }
  }
  const ordered = [...needs].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, need]) => need);
  return { needs: ordered, unresolved, existing: [...existing], covered, resources: [...resources] };
}

/** Whether applying `rule` to this resource, ignoring opt-outs, would satisfy `probe`. */
function provides(rule: Rule, probe: Rule, resource: Resource): boolean {
  if (matches(rule, resource) !== true) return false;
  const { source, block } = resource;
  const alone = { ...source, file: parse(source.file.text.slice(block.start, block.end), source.path) };
  // No comment can opt out of an id with a space in it.
  const edited = applyRules(alone, [{ ...rule, id: "any rule" }]);
  return (
    typeof edited !== "string" && resourcesOf(alone, edited).every((one) => evaluateRules([probe], one).length === 0)
  );
}

function remembered<Key, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new Map<Key, Result>();
  return (key) => {
    const result = results.get(key) ?? compute(key);
    results.set(key, result);
    return result;
  };
}
