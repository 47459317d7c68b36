import { type ReactNode, use, useState } from "react";
import { count, shortRevision } from "../../../src/base/words.ts";
import { authorPage, commitPage, type ForgeSite } from "../../../src/forge/links.ts";
import type { Blame, CommitRecord, Revision } from "../../../src/ledger/records.ts";
import { Daemon } from "../data/daemon.ts";

const UNFOLDED = 3;

/** Where the forge is not known, commits are plain text. */
function OnForge({ page, children }: { page(site: ForgeSite): string; children: ReactNode }): ReactNode {
  const site = use(Daemon)?.site;
  if (!site) return children;
  return (
    <a href={page(site)} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

export function CommitId({ id }: { id: string }): ReactNode {
  return (
    <OnForge page={(site) => commitPage(site, id)}>
      <code title={id}>{shortRevision(id)}</code>
    </OnForge>
  );
}

export function Commit({ revision }: { revision: Revision }): ReactNode {
  return (
    <span className="commit">
      <CommitId id={revision.id} /> <bdi>{revision.subject}</bdi>
    </span>
  );
}

function Author({ commit }: { commit: CommitRecord }): ReactNode {
  return (
    <span className="author">
      by{" "}
      <OnForge page={(site) => authorPage(site, commit)}>
        <bdi title={commit.email}>{commit.author}</bdi>
      </OnForge>
    </span>
  );
}

/** The commits that a run took, with their authors, and the revision that it ran at if that is another. */
export function Commits({ of }: { of: Blame & { revision: Revision } }): ReactNode {
  const { revision, commits = [], omittedCommits, commitsIncomplete } = of;
  const [all, setAll] = useState(false);
  const folded = !all && commits.length > UNFOLDED;
  return (
    <ul className="commits">
      {(folded ? commits.slice(0, UNFOLDED) : commits).map((commit) => (
        <li key={commit.id}>
          <Commit revision={commit} /> <Author commit={commit} />
        </li>
      ))}
      {folded && (
        <li>
          <button type="button" className="plain" onClick={() => setAll(true)}>
            Show {count(commits.length - UNFOLDED, "more commit")}
          </button>
        </li>
      )}
      {!folded && omittedCommits && <li className="quiet">and {count(omittedCommits, "earlier commit")}</li>}
      {commitsIncomplete && <li className="quiet">There may be others: {commitsIncomplete}</li>}
      {commits[0]?.id !== revision.id && (
        <li className="quiet">
          ran at {commits.length > 0 ? <CommitId id={revision.id} /> : <Commit revision={revision} />}
        </li>
      )}
    </ul>
  );
}
