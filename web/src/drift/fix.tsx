import { type ReactNode, useState } from "react";
import { count } from "../../../src/base/words.ts";
import type { DaemonView, DriftFix } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { setQuery, useRoute } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Action } from "../parts/action.tsx";
import { Copy } from "../parts/command.tsx";
import { Loaded } from "../parts/notice.tsx";
import { isOpen, PullRequests } from "../parts/pull-requests.tsx";

const UNFOLDED = 3;

interface FixProps {
  /** For the rules that are chosen by default. */
  fix: DriftFix;
  daemon: DaemonView;
  /** Changes when the patch may have. */
  version: string;
}

export function Fix({ fix, daemon, version }: FixProps): ReactNode {
  const { rules } = fix;
  const given = useRoute().searchParams.get("rules")?.split(",");
  const chosen = rules.filter(({ id, optional }) => given?.includes(id) ?? !optional).map(({ id }) => id);
  if (rules.length + fix.files.length === 0) return null;
  const toggle = (id: string): void =>
    setQuery({ rules: listOf(chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id]) });
  return (
    <section id="fix" className="fix" aria-label="Proposed fix">
      <div className="heading">
        <div>
          <h2>Proposed fix</h2>
          <p className="quiet">
            {chosen.length} of {count(rules.length, "rule")} chosen
          </p>
        </div>
        <div className="buttons">
          <PullRequests daemon={daemon} kind="rules" />
          {daemon.forge && (chosen.length > 0 || rules.length === 0) && (
            <Action primary run={() => act("/api/drift/pull-request", { rules: chosen }).then(isOpen)}>
              Open a pull request
            </Action>
          )}
        </div>
      </div>
      {rules.map(({ id, yaml, optional }) => (
        <div key={id} className="panel rule">
          <p className="panel-top spread">
            <label>
              <input type="checkbox" checked={chosen.includes(id)} onChange={() => toggle(id)} /> Rule <code>{id}</code>{" "}
              {optional && <span className="quiet">changes who decides the field</span>}
            </label>
            <Copy text={yaml} what={`rule ${id}`} />
          </p>
          <pre className="source">{yaml.trimEnd()}</pre>
        </div>
      ))}
      {given ? <ChosenPatch rules={listOf(chosen)} version={version} /> : <Patch {...fix} />}
    </section>
  );
}

/** An empty value would be left out of the address, and then mean the default. */
function listOf(ids: string[]): string {
  return ids.join() || ",";
}

function ChosenPatch({ rules, version }: { rules: string; version: string }): ReactNode {
  return <Loaded from={useRead("/api/drift/fix", { rules }, version)}>{(fix) => <Patch {...fix} />}</Loaded>;
}

function Patch({ files, omitted }: DriftFix): ReactNode {
  const whole = files.map(({ patch }) => patch).join("");
  return (
    <section className="panel plan" aria-label="Patch">
      <p className="plan-note spread">
        {files.length > 0
          ? `Edits to ${count(files.length + omitted, "file")}`
          : "No rule is chosen, so no file changes."}
        {files.length > 0 && omitted === 0 && (
          <span>
            For <code>git apply</code>, and not yet planned <Copy text={whole} what="the patch" />
          </span>
        )}
      </p>
      {files.map(({ path, patch }, index) => (
        <FilePatch key={path} path={path} patch={patch} unfolded={index < UNFOLDED} />
      ))}
      {omitted > 0 && (
        <p className="plan-note">
          {count(omitted, "more file")} left out for size. With the rules in <code>holdfast.yaml</code>,{" "}
          <code>holdfast fix</code> makes every edit.
        </p>
      )}
    </section>
  );
}

const LINES: Record<string, string> = { "+": "added", "-": "taken", "@": "hunk" };

function FilePatch({ path, patch, unfolded }: { path: string; patch: string; unfolded: boolean }): ReactNode {
  const [open, setOpen] = useState(unfolded);
  const lines = patch
    .slice(Math.max(0, patch.search(/^@@/m)))
    .trimEnd()
    .split(/\r?\n/);
  return (
    <details open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary className="resource">
        <code>{path}</code>
      </summary>
      {open && (
        <pre className="patch">
          {lines.map((line, index) => (
            <span key={index} className={LINES[line.charAt(0)]}>
              {line}
            </span>
          ))}
        </pre>
      )}
    </details>
  );
}
