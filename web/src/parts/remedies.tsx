import { type ReactNode, useContext, useState } from "react";
import { some } from "../../../src/base/words.ts";
import type { DaemonView } from "../../../src/server/api-types.ts";
import { remedyOf } from "../../../src/server/hints.ts";
import { act } from "../data/api.ts";
import { Daemon } from "../data/daemon.ts";
import { Link } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Action } from "./action.tsx";
import { Command, Copy } from "./command.tsx";
import { Dialog } from "./dialog.tsx";
import { Keep } from "./keep.tsx";
import { Loaded } from "./notice.tsx";
import { isOpen, PullRequests } from "./pull-requests.tsx";
import { Move } from "./removed-actions.tsx";

/** A button for each command that needs the daemon's ledger. The others work in any checkout, and stay commands. */
export function Remedies({ commands, stack }: { commands: string[]; stack?: string | undefined }): ReactNode {
  const daemon = useContext(Daemon);
  if (!daemon || commands.length === 0) return null;
  return (
    <div className="buttons remedies">
      {commands.map((command) => (
        <Remedy key={command} command={command} stack={stack} daemon={daemon} />
      ))}
    </div>
  );
}

interface RemedyProps {
  command: string;
  stack: string | undefined;
  daemon: DaemonView;
}

function Remedy({ command, stack, daemon }: RemedyProps): ReactNode {
  const remedy = remedyOf(command);
  switch (remedy.do) {
    case "forget":
      // Only a removed stack is told to, and its page has the button already.
      return null;
    case "move":
      return <Move path={remedy.stack} heirs={[remedy.to]} label={`Move ${remedy.stack} here`} />;
    case "force":
      return <Force stacks={remedy.stacks} />;
    case "keep":
      return daemon.forge ? <Keep stacks={remedy.stacks} daemon={daemon} /> : <Command>{command}</Command>;
    case "fix-drift":
      return <Link to="/drift">Ignore the field: see the proposed rules</Link>;
    case "fix-holds":
      return stack !== undefined && <HoldsFix stack={stack} daemon={daemon} />;
    case "restore":
      return <Repair command={command} daemon={daemon} />;
    case "checkout":
      return <Command>{command}</Command>;
  }
}

function Force({ stacks }: { stacks: string[] }): ReactNode {
  const body = (
    <p>
      It is planned and applied now, which also undoes what has changed outside git. The other guards still judge it.
    </p>
  );
  return (
    <Action
      run={() => act("/api/sync", { stacks, force: true })}
      confirm={{ title: `Sync ${some(stacks)} by force?`, body, label: "Plan and apply" }}
    >
      Sync by force
    </Action>
  );
}

function Repair({ command, daemon }: Omit<RemedyProps, "stack">): ReactNode {
  return (
    <>
      {daemon.forge && (
        <Action run={() => act("/api/restore/pull-request", {}).then(isOpen)}>Restore it in a pull request</Action>
      )}
      <PullRequests daemon={daemon} kind="repair" />
      <Command>{command}</Command>
    </>
  );
}

function HoldsFix({ stack, daemon }: { stack: string; daemon: DaemonView }): ReactNode {
  const [shown, setShown] = useState(false);
  const open = () => act("/api/holds/pull-request", { stacks: [stack] }).then(isOpen);
  return (
    <>
      {daemon.forge && <Action run={open}>Fix it in a pull request</Action>}
      <button type="button" onClick={() => setShown(true)}>
        Show the fix
      </button>
      <PullRequests daemon={daemon} kind="holds" about={[stack]} />
      {shown && (
        <Dialog title={`The fix for ${stack}`} onClose={() => setShown(false)}>
          <HoldsPatch stack={stack} />
        </Dialog>
      )}
    </>
  );
}

function HoldsPatch({ stack }: { stack: string }): ReactNode {
  return (
    <Loaded from={useRead("/api/holds/fix", { stack })}>
      {({ patch, unresolved }) => (
        <>
          {patch === "" ? (
            <p>There is nothing that Holdfast can write for it.</p>
          ) : (
            <div className="panel">
              <p className="panel-top spread">
                <span>
                  For <code>git apply</code>
                </span>
                <Copy text={patch} what="the patch" />
              </p>
              <pre className="source">{patch}</pre>
            </div>
          )}
          {unresolved.map((line) => (
            <p key={line}>{line}</p>
          ))}
        </>
      )}
    </Loaded>
  );
}
