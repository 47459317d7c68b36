import { type ReactNode, useState } from "react";
import { count } from "../../../src/base/words.ts";
import type { DaemonView, DriftFix } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { Action } from "../parts/action.tsx";
import { Command, Copy } from "../parts/command.tsx";
import { isOpen, PullRequests } from "../parts/pull-requests.tsx";

const UNFOLDED = 3;

export function Fix({ fix: { rules, files, omitted }, daemon }: { fix: DriftFix; daemon: DaemonView }): ReactNode {
  if (rules.length + files.length === 0) return null;
  return (
    <section id="fix" className="fix" aria-label="Proposed fix">
      <div className="heading">
        <div>
          <h2>Proposed fix</h2>
          <p className="quiet">
            {count(rules.length, "rule")}, and edits to {count(files.length + omitted, "file")}
          </p>
        </div>
        <div className="buttons">
          <PullRequests daemon={daemon} kind="rules" />
          {daemon.forge ? (
            <Action primary run={() => act("/api/drift/pull-request", {}).then(isOpen)}>
              Open a pull request
            </Action>
          ) : (
            <Command>holdfast fix --from-drift</Command>
          )}
        </div>
      </div>
      {rules.map(({ id, yaml }) => (
        <div key={id} className="panel">
          <p className="panel-top spread">
            <span>
              Rule <code>{id}</code>
            </span>
            <Copy text={yaml} what={`rule ${id}`} />
          </p>
          <pre className="source">{yaml.trimEnd()}</pre>
        </div>
      ))}
      <div className="panel plan">
        {files.map(({ path, patch }, index) => (
          <FilePatch key={path} path={path} patch={patch} unfolded={index < UNFOLDED} />
        ))}
        {omitted > 0 && <p className="plan-note">{count(omitted, "more file")} left out for size.</p>}
      </div>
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
