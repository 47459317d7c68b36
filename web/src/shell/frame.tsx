import type { ReactNode } from "react";
import type { DaemonView, Problem } from "../../../src/server/api-types.ts";
import { commandsIn } from "../../../src/server/hints.ts";
import { act, announceSession, type Refusal, session } from "../data/api.ts";
import type { Live } from "../data/live-state.ts";
import { Link } from "../data/route.tsx";
import { useStore } from "../data/store.ts";
import { Approve, Objections } from "../parts/hold.tsx";
import { Banner } from "../parts/notice.tsx";
import { Remedies } from "../parts/remedies.tsx";
import { Commit } from "../parts/revision.tsx";
import { State } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";
import { toast } from "../parts/toast.tsx";
import { helpShown } from "./keys.tsx";
import mark from "./mark.svg";
import { Navigation } from "./navigation.tsx";
import { ThemeChoice } from "./theme.tsx";

const PROBLEMS: Record<Problem["source"], string> = {
  remote: "The repository cannot be fetched",
  revision: "The newest revision cannot be used",
  sync: "Syncing has stopped",
  drift: "Drift cannot be checked",
  watch: "The cluster cannot be watched",
  outside: "Outside inputs cannot be probed",
  health: "Health cannot be checked",
  forge: "Pull requests cannot be handled",
  notify: "Notifications are not getting through",
  audit: "Approvals from the CLI are not reaching the audit trail",
};

/** What surrounds every page. */
export function Frame({ live, children }: { live: Live; children: ReactNode }): ReactNode {
  return (
    <>
      <a className="skip button" href="#page">
        Skip to the page
      </a>
      <header className="top">
        <div className="column">
          <Link to="/" className="brand">
            <img src={mark} alt="" width={22} height={22} />
            Holdfast
          </Link>
          <Navigation stacks={live.fleet?.stacks ?? []} />
          <output className="connection" aria-label="Connection">
            <Connection live={live} />
          </output>
        </div>
      </header>
      <main id="page" className="column page">
        {live.lost && (
          <Banner tone="failed" title="The daemon does not answer">
            <p>{live.fleet && "This is the last that it said. "}The page reconnects by itself.</p>
          </Banner>
        )}
        {live.fleet && <Alarms daemon={live.fleet.daemon} />}
        {children}
      </main>
      <Footer version={live.fleet?.daemon.version} />
    </>
  );
}

function Connection({ live: { fleet, lost } }: { live: Live }): ReactNode {
  if (lost) return <State state="failed" label="Offline" />;
  if (fleet?.daemon.activity === "idle") return <span className="live">Live</span>;
  return <State state="running" label={fleet?.daemon.activity === "syncing" ? "Syncing" : "Starting"} />;
}

function Alarms({ daemon: { hold, problems, incoming, revision } }: { daemon: DaemonView }): ReactNode {
  const held = incoming ?? revision;
  return (
    <>
      {hold && (
        <Banner tone="held" title="Every stack is held" action={<Approve hold={hold} />}>
          {held && <Commit revision={held} />}
          <Objections hold={hold} />
        </Banner>
      )}
      {problems.map(({ source, message, hint, since }) => (
        <Banner key={source + message} tone="failed" title={PROBLEMS[source]} action={<Time at={since} />}>
          {source === "revision" && incoming && <Commit revision={incoming} />}
          <p className="verbatim">{message}</p>
          {hint && <p className="quiet verbatim">{hint}</p>}
          <Remedies commands={commandsIn([hint ?? ""])} />
          {(source === "revision" || source === "remote") && revision && (
            <p className="quiet">
              Still in force: <Commit revision={revision} />
            </p>
          )}
        </Banner>
      ))}
    </>
  );
}

function Footer({ version }: { version: string | undefined }): ReactNode {
  const current = useStore(session);
  const signOut = (): Promise<void> =>
    act("/api/session/end", {}).then(announceSession, ({ message }: Refusal) => toast(message, { failed: true }));
  return (
    <footer className="column bottom">
      <span>Holdfast {version}</span>
      <button type="button" className="plain wide-only" onClick={() => helpShown.set(true)}>
        Keyboard
      </button>
      <ThemeChoice />
      <span className="who">{current?.signedIn && `Signed in as ${current.user} (${current.role})`}</span>
      <button type="button" className="plain" onClick={signOut}>
        Sign out
      </button>
    </footer>
  );
}
